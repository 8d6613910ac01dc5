// The calls that the engines make on a WAL's descriptor.

#include <fcntl.h>
#include <pthread.h>

#include "env/core/os/kernel.h"
#include "env/preload/descriptors.h"
#include "env/preload/hook.h"
#include "env/preload/host.h"
#include "env/preload/mirrors.h"
#include "env/preload/paths.h"
#include "env/preload/read_limits.h"
#include "env/preload/unserved.h"

namespace prewal::preload {
namespace {

template <typename Real>
int SyncOr(int fd, core::SyncKind kind, const Real& real) {
  // The real call is a cancellation point, and the core has none.
  pthread_testcancel();
  const std::optional<int> result =
      IsKnown(fd) ? EvenInHandler([&] { return Sync(fd, kind); })
                  : std::nullopt;
  if (result || !IsSampledSync(fd) || !IsHostCall())
    return result ? *result : real();
  const uint64_t start_nanos = core::kernel().NowNanos();
  const int real_result = real();
  CountUnservedSync(fd, start_nanos);
  return real_result;
}

template <typename Real>
int Fallocate(int fd, int mode, off_t offset, off_t bytes, const Real& real) {
  if (!IsKnown(fd)) return real();
  if (mode != FALLOC_FL_KEEP_SIZE) return HandBack(fd) ? real() : -1;
  const std::optional<int> result = Reserve(fd, offset, bytes);
  return result ? *result : real();
}

template <typename Real>
int Fstat(int fd, struct stat* status, const Real& real) {
  const int result = real();
  if (result == 0 && HasReadLimit(fd)) return ResultOf(LimitSize(fd, status));
  if (result != 0 || !IsKnown(fd) || !IsHostCall()) return result;
  if (ShowMirrorAsWal(fd, status)) return 0;
  bool is_live = false;
  if (ResultOf(LimitIfLive(status, &is_live)) != 0) return -1;
  // The padding may have been removed since the first call.
  return is_live ? 0 : real();
}

}  // namespace

PREWAL_HOOK(write, ssize_t, (int fd, const void* data, size_t bytes)) {
  if (IsKnown(fd)) {
    pthread_testcancel();
    const auto result = EvenInHandler([&] { return Write(fd, data, bytes); });
    if (result) return *result;
  }
  return next_write(fd, data, bytes);
}

PREWAL_HOOK(fdatasync, int, (int fd)) {
  return SyncOr(fd, core::SyncKind::kData, [&] { return next_fdatasync(fd); });
}

PREWAL_HOOK(fsync, int, (int fd)) {
  return SyncOr(fd, core::SyncKind::kDataAndMetadata,
                [&] { return next_fsync(fd); });
}

#define PREWAL_HOOK_FALLOCATE(name)                                         \
  PREWAL_HOOK(name, int, (int fd, int mode, off_t offset, off_t bytes)) {   \
    return Fallocate(fd, mode, offset, bytes,                               \
                     [&] { return next_##name(fd, mode, offset, bytes); }); \
  }
PREWAL_HOOK_FALLOCATE(fallocate)
PREWAL_HOOK_FALLOCATE(fallocate64)

// Programs built before glibc 2.33 call the second form.
#define PREWAL_HOOK_FSTAT(name, old_name)                              \
  PREWAL_HOOK(name, int, (int fd, struct stat* status)) {              \
    return Fstat(fd, status, [&] { return next_##name(fd, status); }); \
  }                                                                    \
  PREWAL_EXPORT_AS(old_name, int,                                      \
                   (int /*version*/, int fd, struct stat* status)) {   \
    return Fstat(fd, status, [&] { return next_##name(fd, status); }); \
  }
PREWAL_HOOK_FSTAT(fstat, __fxstat)
PREWAL_HOOK_FSTAT(fstat64, __fxstat64)

// With an empty path, these are fstat.
#define PREWAL_HOOK_FSTATAT(name, old_name)                                 \
  PREWAL_HOOK(name, int,                                                    \
              (int fd, const char* path, struct stat* status, int flags)) { \
    return Fstat(fd, status,                                                \
                 [&] { return next_##name(fd, path, status, flags); });     \
  }                                                                         \
  PREWAL_EXPORT_AS(old_name, int,                                           \
                   (int /*version*/, int fd, const char* path,              \
                    struct stat* status, int flags)) {                      \
    return Fstat(fd, status,                                                \
                 [&] { return next_##name(fd, path, status, flags); });     \
  }
PREWAL_HOOK_FSTATAT(fstatat, __fxstatat)
PREWAL_HOOK_FSTATAT(fstatat64, __fxstatat64)

PREWAL_HOOK(statx, int,
            (int fd, const char* path, int flags, unsigned mask,
             struct statx* result)) {
  const int outcome = next_statx(fd, path, flags, mask, result);
  if (outcome != 0) return outcome;
  struct stat status {};
  const int saved_errno = errno;
  const bool is_corrected =
      IsKnown(fd) ? fstat(fd, &status) == 0
                  : IsWalCall(path) && (fd == AT_FDCWD || path[0] == '/') &&
                        stat(path, &status) == 0;
  errno = saved_errno;
  // The inodes differ for a mirror, and after a move.
  if (is_corrected && S_ISREG(status.st_mode) && S_ISREG(result->stx_mode) &&
      (status.st_ino == result->stx_ino || path == nullptr || path[0] == '\0' ||
       IsWalCall(path))) {
    result->stx_size = status.st_size;
    result->stx_ino = status.st_ino;
    result->stx_nlink = status.st_nlink;
  }
  return outcome;
}

#define PREWAL_HOOK_FTRUNCATE(name)                                            \
  PREWAL_HOOK(name, int, (int fd, off_t size)) {                               \
    if (IsKnown(fd) && !EvenInHandler([&] { return HandBackToTruncate(fd); })) \
      return -1;                                                               \
    return next_##name(fd, size);                                              \
  }
PREWAL_HOOK_FTRUNCATE(ftruncate)
PREWAL_HOOK_FTRUNCATE(ftruncate64)

PREWAL_HOOK(close, int, (int fd)) {
  if (!IsKnown(fd)) return next_close(fd);
  const core::Errno error = EvenInHandler([&] { return Forget(fd); });
  const int result = next_close(fd);
  return error != 0 ? ResultOf(error) : result;
}

namespace {

// A signal handler may close the database while its thread is inside the core.
// The hooks must serve the calls that this takes, and could not tell them from
// the core's own. So the core makes those without passing through the hooks.
class KernelPastHooks final : public core::Kernel {
  ssize_t Write(int fd, const void* data, size_t bytes) override {
    return next_write(fd, data, bytes);
  }
  int Fdatasync(int fd) override { return next_fdatasync(fd); }
  int Fsync(int fd) override { return next_fsync(fd); }
  int Ftruncate(int fd, uint64_t size_bytes) override {
    return next_ftruncate(fd, static_cast<off_t>(size_bytes));
  }
  int Close(int fd) override { return next_close(fd); }
};

__attribute__((constructor)) void InstallKernel() {
  core::SetKernel(new KernelPastHooks);
}

}  // namespace

}  // namespace prewal::preload
