// The calls that readers make. On a crashed WAL they stop before the padding;
// see read_limits.h. On a writer's descriptor they are another use, which hands
// it back.

#include <sys/uio.h>
#include <unistd.h>

#include <cstdint>

#include "env/preload/descriptors.h"
#include "env/preload/hook.h"
#include "env/preload/read_limits.h"

namespace prewal::preload {
namespace {

// The real call is made whole and its surplus is taken back, since a direct
// read cannot be shortened. `bytes` may be an upper bound.
template <typename Real>
ssize_t ReadFromFile(int fd, size_t bytes, std::optional<off_t> at,
                     const Real& real) {
  if (!HandBack(fd)) return -1;
  if (!HasReadLimit(fd)) return real();
  if (ResultOf(LimitCount(fd, at, &bytes)) != 0) return -1;
  const ssize_t count = real();
  if (count < 0 || static_cast<size_t>(count) <= bytes) return count;
  if (!at) lseek(fd, static_cast<off_t>(bytes) - count, SEEK_CUR);
  return static_cast<ssize_t>(bytes);
}

// `real` takes the number of bytes.
template <typename Real>
ssize_t Transfer(int from, const off_t* from_at, int to, size_t bytes,
                 const Real& real) {
  if (!HandBack(to) || !HandBack(from)) return -1;
  if (!HasReadLimit(from)) return real(bytes);
  std::optional<off_t> at;
  if (from_at != nullptr) at = *from_at;
  return ResultOf(LimitCount(from, at, &bytes)) == 0 ? real(bytes) : -1;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)

// The fortified forms end the program if `bytes` exceeds `room`.
PREWAL_HOOK(read, ssize_t, (int fd, void* data, size_t bytes)) {
  return ReadFromFile(fd, bytes, std::nullopt,
                      [&] { return next_read(fd, data, bytes); });
}
PREWAL_HOOK(__read_chk, ssize_t,
            (int fd, void* data, size_t bytes, size_t room)) {
  const auto real = [&] { return next___read_chk(fd, data, bytes, room); };
  return bytes > room ? real() : ReadFromFile(fd, bytes, std::nullopt, real);
}

#define PREWAL_HOOK_PREAD(name)                                              \
  PREWAL_HOOK(name, ssize_t, (int fd, void* data, size_t bytes, off_t at)) { \
    return ReadFromFile(fd, bytes, at,                                       \
                        [&] { return next_##name(fd, data, bytes, at); });   \
  }                                                                          \
  PREWAL_HOOK(__##name##_chk, ssize_t,                                       \
              (int fd, void* data, size_t bytes, off_t at, size_t room)) {   \
    const auto real = [&] {                                                  \
      return next___##name##_chk(fd, data, bytes, at, room);                 \
    };                                                                       \
    return bytes > room ? real() : ReadFromFile(fd, bytes, at, real);        \
  }
PREWAL_HOOK_PREAD(pread)
PREWAL_HOOK_PREAD(pread64)

PREWAL_HOOK(readv, ssize_t, (int fd, const iovec* parts, int count)) {
  return ReadFromFile(fd, SIZE_MAX, std::nullopt,
                      [&] { return next_readv(fd, parts, count); });
}

// In the second form, -1 stands for the descriptor's own offset.
#define PREWAL_HOOK_PREADV(name, second_name)                                 \
  PREWAL_HOOK(name, ssize_t,                                                  \
              (int fd, const iovec* parts, int count, off_t at)) {            \
    return ReadFromFile(fd, SIZE_MAX, at,                                     \
                        [&] { return next_##name(fd, parts, count, at); });   \
  }                                                                           \
  PREWAL_HOOK(second_name, ssize_t,                                           \
              (int fd, const iovec* parts, int count, off_t at, int flags)) { \
    return ReadFromFile(                                                      \
        fd, SIZE_MAX, at == -1 ? std::nullopt : std::optional(at),            \
        [&] { return next_##second_name(fd, parts, count, at, flags); });     \
  }
PREWAL_HOOK_PREADV(preadv, preadv2)
PREWAL_HOOK_PREADV(preadv64, preadv64v2)

#define PREWAL_HOOK_SENDFILE(name)                                          \
  PREWAL_HOOK(name, ssize_t, (int to, int from, off_t* at, size_t bytes)) { \
    return Transfer(from, at, to, bytes, [&](size_t count) {                \
      return next_##name(to, from, at, count);                              \
    });                                                                     \
  }
PREWAL_HOOK_SENDFILE(sendfile)
PREWAL_HOOK_SENDFILE(sendfile64)

#define PREWAL_HOOK_SPLICE(name)                                             \
  PREWAL_HOOK(name, ssize_t,                                                 \
              (int from, off_t* from_at, int to, off_t* to_at, size_t bytes, \
               unsigned flags)) {                                            \
    return Transfer(from, from_at, to, bytes, [&](size_t count) {            \
      return next_##name(from, from_at, to, to_at, count, flags);            \
    });                                                                      \
  }
PREWAL_HOOK_SPLICE(splice)
PREWAL_HOOK_SPLICE(copy_file_range)

#define PREWAL_HOOK_LSEEK(name)                                                \
  PREWAL_HOOK(name, off_t, (int fd, off_t at, int whence)) {                   \
    return PrepareToSeek(fd, &at, &whence) ? next_##name(fd, at, whence) : -1; \
  }
PREWAL_HOOK_LSEEK(lseek)
PREWAL_HOOK_LSEEK(lseek64)

// NOLINTEND(bugprone-macro-parentheses)

}  // namespace prewal::preload
