// The calls that take a path. An optional last argument is declared as a plain
// one, which Linux's 64-bit calling conventions pass in the same way.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "env/preload/descriptors.h"
#include "env/preload/hook.h"
#include "env/preload/host.h"
#include "env/preload/paths.h"

namespace prewal::preload {
namespace {

bool MayCreateWal(int flags) {
  return (flags & O_CREAT) != 0 && (flags & O_ACCMODE) != O_RDONLY &&
         (flags & (O_APPEND | O_DIRECT)) == 0;
}

bool IsSpecialFile(const char* path) {
  struct stat status {};
  const int saved_errno = errno;
  const bool exists = fstatat(AT_FDCWD, path, &status, 0) == 0;
  errno = saved_errno;
  return exists && !S_ISREG(status.st_mode);
}

// `real` takes a path and flags.
template <typename Real>
int Open(const char* path, int flags, const Real& real) {
  if (path != nullptr && core::IsCurrentFile(path) && IsHostCall() &&
      !core::Mutex::IsAnyHeldByThisThread() && !IsSpecialFile(path)) {
    // Opening CURRENT announces a secondary. One in this process will read the
    // WAL's mirror, so the writer need not prepare for it.
    int fd = -1;
    ResultOf(EnterCore([&] {
      const core::OpenWatch::OwnOpen own_open;
      return (fd = real(path, flags)) < 0 ? errno : 0;
    }));
    return fd;
  }
  if (!IsWalCall(path)) return real(path, flags);
  int fd = -1;
  if (ResultOf(PrepareToOpen(path, flags, &fd)) != 0 || fd >= 0) return fd;
  if (!MayCreateWal(flags) || IsSpecialFile(path)) return real(path, flags);
  return OpenCandidate(path, flags, real);
}

int AfterStat(int result, const char* path, struct stat* status) {
  return result == 0 && IsWalCall(path) ? ResultOf(CorrectStat(path, status))
                                        : result;
}

bool MayName(const char* path, const char* new_path) {
  return !IsWalCall(path) || ResultOf(PrepareToName(path, new_path)) == 0;
}

}  // namespace

#define PREWAL_HOOK_OPEN(name)                                         \
  PREWAL_HOOK(name, int, (const char* path, int flags, mode_t mode)) { \
    return Open(path, flags, [&](const char* at, int with) {           \
      return next_##name(at, with, mode);                              \
    });                                                                \
  }
PREWAL_HOOK_OPEN(open)
PREWAL_HOOK_OPEN(open64)

#define PREWAL_HOOK_FORTIFIED_OPEN(name)                     \
  PREWAL_HOOK(name, int, (const char* path, int flags)) {    \
    return Open(path, flags, [&](const char* at, int with) { \
      return next_##name(at, with);                          \
    });                                                      \
  }
PREWAL_HOOK_FORTIFIED_OPEN(__open_2)
PREWAL_HOOK_FORTIFIED_OPEN(__open64_2)

// Programs built before glibc 2.33 call the second form.
#define PREWAL_HOOK_STAT(name, old_name)                                       \
  PREWAL_HOOK(name, int, (const char* path, struct stat* status)) {            \
    return AfterStat(next_##name(path, status), path, status);                 \
  }                                                                            \
  PREWAL_EXPORT_AS(old_name, int,                                              \
                   (int /*version*/, const char* path, struct stat* status)) { \
    return AfterStat(next_##name(path, status), path, status);                 \
  }
PREWAL_HOOK_STAT(stat, __xstat)
PREWAL_HOOK_STAT(stat64, __xstat64)
// An archiver takes a size from these, and expects to read that much.
PREWAL_HOOK_STAT(lstat, __lxstat)
PREWAL_HOOK_STAT(lstat64, __lxstat64)

PREWAL_HOOK(link, int, (const char* from, const char* to)) {
  return MayName(from, to) ? next_link(from, to) : -1;
}

PREWAL_HOOK(rename, int, (const char* from, const char* to)) {
  return MayName(from, to) ? next_rename(from, to) : -1;
}

}  // namespace prewal::preload
