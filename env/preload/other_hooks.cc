// Any other use of a WAL's descriptor seals the file and hands it back. An
// optional last argument is declared as a plain one, as in path_hooks.cc.

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>

#include "env/preload/descriptors.h"
#include "env/preload/hook.h"
#include "env/preload/mirrors.h"
#include "env/preload/unserved.h"

namespace prewal::preload {
namespace {

// The engines use these on a live WAL, and they touch nothing of ours. A host
// that clears FD_CLOEXEC means to pass the descriptor to another program.
bool IsHarmless(int command, void* argument) {
  if (command == F_SETFD) {
    return (reinterpret_cast<uintptr_t>(argument) & FD_CLOEXEC) != 0;
  }
  return command == F_GETFD || command == F_GETFL || command == F_SET_RW_HINT ||
         command == F_GET_RW_HINT;
}

// Passes on the result of a call that duplicates `fd`.
int Duplicated(int fd, int new_fd) {
  NoteDuplicateIfMirror(fd, new_fd);
  return new_fd;
}

// Before dup2, which closes `new_fd` if `fd` is open, and drops its errors.
bool MayReplace(int fd, int new_fd) {
  if (!HandBack(fd)) return false;
  if (new_fd != fd && IsKnown(new_fd) && fcntl(fd, F_GETFD) >= 0)
    Forget(new_fd);
  return true;
}

bool MayMap(int fd, int access, int flags) {
  if (!HandBack(fd)) return false;
  if ((access & PROT_WRITE) != 0 && (flags & MAP_SHARED) != 0)
    NoteWritableMapping(fd);
  return true;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)

// For calls that fail with -1.
#define PREWAL_HAND_BACK(name, result, parameters, arguments) \
  PREWAL_HOOK(name, result, parameters) {                     \
    return HandBack(fd) ? next_##name arguments : -1;         \
  }
#define PREWAL_HAND_BACK_64(name, ...) \
  PREWAL_HAND_BACK(name, __VA_ARGS__) PREWAL_HAND_BACK(name##64, __VA_ARGS__)

// clang-format off
PREWAL_HAND_BACK(flock, int, (int fd, int operation), (fd, operation))
PREWAL_HAND_BACK(ioctl, int, (int fd, unsigned long request, void* argument), (fd, request, argument))

PREWAL_HAND_BACK(writev, ssize_t, (int fd, const iovec* parts, int count), (fd, parts, count))
PREWAL_HAND_BACK_64(pwrite, ssize_t, (int fd, const void* data, size_t bytes, off_t at), (fd, data, bytes, at))
PREWAL_HAND_BACK_64(pwritev, ssize_t, (int fd, const iovec* parts, int count, off_t at), (fd, parts, count, at))
PREWAL_HAND_BACK(pwritev2, ssize_t, (int fd, const iovec* parts, int count, off_t at, int flags), (fd, parts, count, at, flags))
PREWAL_HAND_BACK(pwritev64v2, ssize_t, (int fd, const iovec* parts, int count, off_t at, int flags), (fd, parts, count, at, flags))
// clang-format on

#define PREWAL_HOOK_FCNTL(name)                                     \
  PREWAL_HOOK(name, int, (int fd, int command, void* argument)) {   \
    if (!IsHarmless(command, argument) && !HandBack(fd)) return -1; \
    const int result = next_##name(fd, command, argument);          \
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC         \
               ? Duplicated(fd, result)                             \
               : result;                                            \
  }
PREWAL_HOOK_FCNTL(fcntl)
PREWAL_HOOK_FCNTL(fcntl64)

PREWAL_HOOK(posix_spawn_file_actions_adddup2, int,
            (void* actions, int fd, int new_fd)) {
  return HandBack(fd)
             ? next_posix_spawn_file_actions_adddup2(actions, fd, new_fd)
             : errno;
}

PREWAL_HOOK(dup, int, (int fd)) {
  return HandBack(fd) ? Duplicated(fd, next_dup(fd)) : -1;
}

PREWAL_HOOK(dup2, int, (int fd, int new_fd)) {
  if (!MayReplace(fd, new_fd)) return -1;
  return Duplicated(fd, next_dup2(fd, new_fd));
}

PREWAL_HOOK(dup3, int, (int fd, int new_fd, int flags)) {
  if (!MayReplace(fd, new_fd)) return -1;
  return Duplicated(fd, next_dup3(fd, new_fd, flags));
}

#define PREWAL_HOOK_POSIX_FALLOCATE(name)                     \
  PREWAL_HOOK(name, int, (int fd, off_t at, off_t bytes)) {   \
    return HandBack(fd) ? next_##name(fd, at, bytes) : errno; \
  }
PREWAL_HOOK_POSIX_FALLOCATE(posix_fallocate)
PREWAL_HOOK_POSIX_FALLOCATE(posix_fallocate64)

// An allocator maps memory before our constructors run, and dlsym allocates. So
// this goes straight to the kernel until they have.
#define PREWAL_HOOK_MMAP(name)                                               \
  PREWAL_HOOK(                                                               \
      name, void*,                                                           \
      (void* hint, size_t bytes, int access, int flags, int fd, off_t at)) { \
    if (!next_##name.is_found()) {                                           \
      return reinterpret_cast<void*>(                                        \
          syscall(SYS_mmap, hint, bytes, access, flags, fd, at));            \
    }                                                                        \
    if ((flags & MAP_ANONYMOUS) == 0 && !MayMap(fd, access, flags))          \
      return MAP_FAILED;                                                     \
    return next_##name(hint, bytes, access, flags, fd, at);                  \
  }
PREWAL_HOOK_MMAP(mmap)
PREWAL_HOOK_MMAP(mmap64)

// NOLINTEND(bugprone-macro-parentheses)

PREWAL_HOOK(close_range, int,
            (unsigned first_fd, unsigned last_fd, int flags)) {
  if ((flags & CLOSE_RANGE_CLOEXEC) == 0) ForgetRange(first_fd, last_fd);
  return next_close_range(first_fd, last_fd, flags);
}

PREWAL_HOOK(closefrom, void, (int first_fd)) {
  ForgetRange(first_fd < 0 ? 0 : first_fd, UINT_MAX);
  next_closefrom(first_fd);
}

}  // namespace prewal::preload
