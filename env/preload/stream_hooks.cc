// The calls that make a FILE, flush them all, or ask for its descriptor.

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "env/preload/databases.h"
#include "env/preload/descriptors.h"
#include "env/preload/hook.h"
#include "env/preload/paths.h"
#include "env/preload/read_limits.h"
#include "env/preload/stream_forks.h"
#include "env/preload/streams.h"

namespace prewal::preload {
namespace {

// Our FILE is not like the C library's in every way, so another program's log
// that is named like a WAL does not get one.
bool IsBesideALock(const char* path) {
  return EnterCore([&] { return HasLockBeside(path) ? 0 : ENOENT; }) == 0;
}

template <typename Real>
FILE* OpenStream(const char* path, const char* mode, const Real& real) {
  if (!IsWalCall(path)) return real();
  const int flags =
      (OnlyReads(mode) ? O_RDONLY : O_RDWR) | (mode[0] != 'r' ? O_CREAT : 0) |
      (mode[0] == 'w' ? O_TRUNC : 0) | (mode[0] == 'a' ? O_APPEND : 0) |
      (strchr(mode, 'e') != nullptr ? O_CLOEXEC : 0);
  int fd = -1;
  if (OnlyWrites(mode) && IsBesideALock(path)) {
    fd = open(path, (flags & ~O_ACCMODE) | O_WRONLY, 0666);
  } else if (ResultOf(PrepareToOpen(path, flags, &fd)) != 0) {
    return nullptr;
  }
  if (fd < 0) return real();
  FILE* stream = fdopen(fd, mode);
  if (stream == nullptr) close(fd);
  return stream;
}

bool IsNewWal(int fd) {
  PathBuffer path;
  return TagOf(descriptor_slots[fd]) == kCandidate && IsHostCall() &&
         IsBesideALock(PathOf(fd, &path));
}

// The C library cannot reopen our FILE, so the new file takes its descriptor's
// place. It still reads or writes only, as it did.
template <typename Real>
FILE* Reopen(const char* path, const char* mode, FILE* stream,
             const Real& real) {
  const int fd = DescriptorOf(stream);
  if (fd < 0) return real();
  PathBuffer own_path;
  static_cast<void>(fflush(stream));
  FILE* other = fopen(path != nullptr ? path : PathOf(fd, &own_path), mode);
  const bool is_replaced = other != nullptr && dup2(fileno(other), fd) == fd;
  const int error = errno;
  if (other != nullptr) static_cast<void>(fclose(other));
  if (!is_replaced) {
    static_cast<void>(fclose(stream));
    errno = error;
    return nullptr;
  }
  clearerr(stream);
  static_cast<void>(fseek(stream, 0, mode[0] == 'a' ? SEEK_END : SEEK_SET));
  return stream;
}

}  // namespace

#define PREWAL_HOOK_FOPEN(name)                                             \
  PREWAL_HOOK(name, FILE*, (const char* path, const char* mode)) {          \
    return OpenStream(path, mode, [&] { return next_##name(path, mode); }); \
  }
PREWAL_HOOK_FOPEN(fopen)
PREWAL_HOOK_FOPEN(fopen64)

#define PREWAL_HOOK_FREOPEN(name)                                   \
  PREWAL_HOOK(name, FILE*,                                          \
              (const char* path, const char* mode, FILE* stream)) { \
    return Reopen(path, mode, stream,                               \
                  [&] { return next_##name(path, mode, stream); }); \
  }
PREWAL_HOOK_FREOPEN(freopen)
PREWAL_HOOK_FREOPEN(freopen64)

PREWAL_HOOK(fdopen, FILE*, (int fd, const char* mode)) {
  if (HasReadLimit(fd) && OnlyReads(mode)) return OpenHookedStream(fd, mode);
  if (!IsKnown(fd)) return next_fdopen(fd, mode);
  if (OnlyWrites(mode) && IsNewWal(fd)) {
    return OpenHookedStream(fd, mode);
  }
  return HandBack(fd) ? next_fdopen(fd, mode) : nullptr;
}

#define PREWAL_HOOK_FFLUSH(name)                    \
  PREWAL_HOOK(name, int, (FILE * file)) {           \
    return file == nullptr && HasHadHookedStreams() \
               ? FlushAllStreams(next_##name.Get()) \
               : next_##name(file);                 \
  }
PREWAL_HOOK_FFLUSH(fflush)
PREWAL_HOOK_FFLUSH(fflush_unlocked)

// It locks every stream, also those that are not line-buffered.
PREWAL_HOOK(_flushlbf, void, ()) {
  if (!HasHadHookedStreams()) return next__flushlbf();
  FlushAllStreams([](FILE*) {
    next__flushlbf();
    return 0;
  });
}

#define PREWAL_HOOK_FILENO(name)              \
  PREWAL_HOOK(name, int, (FILE * file)) {     \
    const int fd = next_##name(file);         \
    return fd >= 0 ? fd : DescriptorOf(file); \
  }
PREWAL_HOOK_FILENO(fileno)
PREWAL_HOOK_FILENO(fileno_unlocked)

}  // namespace prewal::preload
