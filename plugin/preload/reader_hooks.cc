// The calls that readers make. A stand-in answers them; see readers.h. On a
// writer's descriptor they are another use, which hands it back.

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <map>

#include "plugin/preload/descriptors.h"
#include "plugin/preload/hook.h"
#include "plugin/preload/readers.h"

namespace prewal::preload {
namespace {

template <typename Real>
ssize_t ReadOr(int fd, void* data, size_t bytes, std::optional<off_t> at,
               const Real& real) {
  if (!IsKnown(fd)) return real();
  if (const auto result = Read(fd, data, bytes, at)) return *result;
  return HandBack(fd) ? real() : -1;
}

// The C library's own FILE would read past our hooks. It knows no number for
// one that calls them, so these are kept for fileno.
std::map<FILE*, int>& Streams() PREWAL_REQUIRES(core::table_mutex) {
  static auto* const streams = new std::map<FILE*, int>;
  return *streams;
}

struct Stream {
  int fd;
  FILE* file = nullptr;

  static ssize_t ReadSome(void* self, char* data, size_t bytes) {
    return read(static_cast<Stream*>(self)->fd, data, bytes);
  }

  static int SeekTo(void* self, off_t* offset, int whence) {
    *offset = lseek(static_cast<Stream*>(self)->fd, *offset, whence);
    return *offset < 0 ? -1 : 0;
  }

  static int Close(void* self) {
    const std::unique_ptr<Stream> stream(static_cast<Stream*>(self));
    {
      const core::MutexLock lock(&core::table_mutex);
      Streams().erase(stream->file);
    }
    return close(stream->fd);
  }
};

FILE* OpenStream(int fd) {
  FILE* file = nullptr;
  const core::Errno error = EnterCore([&] {
    auto stream = std::make_unique<Stream>(Stream{fd});
    file =
        fopencookie(stream.get(), "r",
                    {Stream::ReadSome, nullptr, Stream::SeekTo, Stream::Close});
    if (file == nullptr) return ENOMEM;
    stream.release()->file = file;
    const core::MutexLock lock(&core::table_mutex);
    Streams()[file] = fd;
    return 0;
  });
  if (file == nullptr) errno = error;
  return file;
}

int NumberOf(FILE* file, int real_number) {
  if (real_number >= 0 || !IsHostCall()) return real_number;
  EnterCore([&] {
    const core::MutexLock lock(&core::table_mutex);
    const auto found = Streams().find(file);
    if (found != Streams().end()) real_number = found->second;
    return 0;
  });
  return real_number;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)

// The fortified forms end the program if `bytes` exceeds `room`.
PREWAL_HOOK(read, ssize_t, (int fd, void* data, size_t bytes)) {
  return ReadOr(fd, data, bytes, std::nullopt,
                [&] { return next_read(fd, data, bytes); });
}
PREWAL_HOOK(__read_chk, ssize_t,
            (int fd, void* data, size_t bytes, size_t room)) {
  const auto real = [&] { return next___read_chk(fd, data, bytes, room); };
  return bytes > room ? real() : ReadOr(fd, data, bytes, std::nullopt, real);
}

#define PREWAL_HOOK_PREAD(name)                                              \
  PREWAL_HOOK(name, ssize_t, (int fd, void* data, size_t bytes, off_t at)) { \
    return ReadOr(fd, data, bytes, at,                                       \
                  [&] { return next_##name(fd, data, bytes, at); });         \
  }                                                                          \
  PREWAL_HOOK(__##name##_chk, ssize_t,                                       \
              (int fd, void* data, size_t bytes, off_t at, size_t room)) {   \
    const auto real = [&] {                                                  \
      return next___##name##_chk(fd, data, bytes, at, room);                 \
    };                                                                       \
    return bytes > room ? real() : ReadOr(fd, data, bytes, at, real);        \
  }
PREWAL_HOOK_PREAD(pread)
PREWAL_HOOK_PREAD(pread64)

#define PREWAL_HOOK_LSEEK(name)                                   \
  PREWAL_HOOK(name, off_t, (int fd, off_t at, int whence)) {      \
    if (!IsKnown(fd)) return next_##name(fd, at, whence);         \
    if (const auto result = Seek(fd, at, whence)) return *result; \
    return HandBack(fd) ? next_##name(fd, at, whence) : -1;       \
  }
PREWAL_HOOK_LSEEK(lseek)
PREWAL_HOOK_LSEEK(lseek64)

// Hints, which a live WAL does not need.
#define PREWAL_HOOK_FADVISE(name)                                       \
  PREWAL_HOOK(name, int, (int fd, off_t at, off_t bytes, int advice)) { \
    return IsStandIn(fd) ? 0 : next_##name(fd, at, bytes, advice);      \
  }
PREWAL_HOOK_FADVISE(posix_fadvise)
PREWAL_HOOK_FADVISE(posix_fadvise64)
PREWAL_HOOK(readahead, ssize_t, (int fd, off_t at, size_t bytes)) {
  return IsStandIn(fd) ? 0 : next_readahead(fd, at, bytes);
}

#define PREWAL_HOOK_FILENO(name)              \
  PREWAL_HOOK(name, int, (FILE * file)) {     \
    return NumberOf(file, next_##name(file)); \
  }
PREWAL_HOOK_FILENO(fileno)
PREWAL_HOOK_FILENO(fileno_unlocked)

// NOLINTEND(bugprone-macro-parentheses)

PREWAL_HOOK(fdopen, FILE*, (int fd, const char* mode)) {
  if (!IsKnown(fd)) return next_fdopen(fd, mode);
  if (IsStandIn(fd) && mode[0] == 'r' && strchr(mode, '+') == nullptr)
    return OpenStream(fd);
  return HandBack(fd) ? next_fdopen(fd, mode) : nullptr;
}

}  // namespace prewal::preload
