// The calls that readers make. A stand-in answers them; see readers.h. On a
// writer's descriptor they are another use, which hands it back.

#include <pthread.h>
#include <unistd.h>

#include "plugin/preload/descriptors.h"
#include "plugin/preload/hook.h"
#include "plugin/preload/readers.h"

namespace prewal::preload {
namespace {

template <typename Real>
ssize_t ReadOr(int fd, void* data, size_t bytes, std::optional<off_t> at,
               const Real& real) {
  if (!IsKnown(fd)) return real();
  pthread_testcancel();  // As the real call does.
  if (const auto result = Read(fd, data, bytes, at)) return *result;
  return HandBack(fd) ? real() : -1;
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

// NOLINTEND(bugprone-macro-parentheses)

}  // namespace prewal::preload
