#include "tests/support/hooked_kernel.h"

#include <linux/magic.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "env/core/format/log_format.h"
#include "env/core/os/background.h"
#include "env/core/os/invariant.h"

namespace prewal::test {
namespace {

// Added to this thread's next reading of the clock alone.
thread_local uint64_t journal_nanos = 0;

int AfterSync(int fd, int result) {
  struct stat status {};
  if (result == 0 && fstat(fd, &status) == 0 &&
      status.st_size % core::kBlockBytes != 0) {
    journal_nanos = 20 * core::kMillisecondNanos;
  }
  return result;
}

}  // namespace

bool Call::WritesZeros() const {
  // Records hold no long runs of zeros in these tests, but padding is short.
  return op == Op::kPwrite && bytes > 64 &&
         core::IsBlank({static_cast<const char*>(data), bytes});
}

ssize_t Fail(int error) {
  errno = error;
  return -1;
}

void AwaitBackground() {
  while (!core::Background::Get().IsIdle()) usleep(20);
}

HookedKernel& HookedKernel::Get() {
  static auto* const instance = new HookedKernel;
  return *instance;
}

HookedKernel& HookedKernel::Install() {
  HookedKernel* const instance = &Get();
  core::checks_invariants = true;
  instance->SetHook(nullptr);
  instance->file_system_magic = EXT4_SUPER_MAGIC;
  instance->stopped_nanos_ = 0;
  instance->is_linux_5_4 = false;
  instance->is_linux_6_1 = false;
  instance->free_bytes = core::kNever;
  core::SetKernel(instance);
  return *instance;
}

void HookedKernel::SetHook(Hook hook) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Hook> previous = hook_;
  has_hook_ = hook != nullptr;
  hook_ = hook ? std::make_shared<Hook>(std::move(hook)) : nullptr;
  while (previous.use_count() > 1) {
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
  }
}

template <typename Real>
auto HookedKernel::Run(Call call, const Real& real) {
  // No lock without a hook, so that a test may fork.
  if (!has_hook_) return real(call);
  std::unique_lock lock(mutex_);
  std::shared_ptr<Hook> hook = hook_;
  lock.unlock();
  if (!hook) return real(call);
  const ssize_t result = (*hook)(call, [&] { return real(call); });
  lock.lock();
  hook.reset();
  return static_cast<decltype(real(call))>(result);
}

int HookedKernel::Open(const char* path, int flags, mode_t mode) {
  return Run({Op::kOpen, -1, 0, 0, flags, path},
             [&](const Call&) { return Kernel::Open(path, flags, mode); });
}

int HookedKernel::Close(int fd) {
  return Run({Op::kClose, fd}, [&](const Call&) { return Kernel::Close(fd); });
}

ssize_t HookedKernel::Pread(int fd, void* data, size_t bytes, uint64_t offset) {
  return Run({Op::kPread, fd, offset, bytes}, [&](const Call& call) {
    return Kernel::Pread(fd, data, call.bytes, offset);
  });
}

ssize_t HookedKernel::Write(int fd, const void* data, size_t bytes) {
  const auto offset = static_cast<uint64_t>(lseek(fd, 0, SEEK_CUR));
  return Run({Op::kPwrite, fd, offset, bytes, 0, data}, [&](const Call& call) {
    return Kernel::Write(fd, data, call.bytes);
  });
}

ssize_t HookedKernel::Pwrite(int fd, const void* data, size_t bytes,
                             uint64_t offset) {
  return Run({Op::kPwrite, fd, offset, bytes, 0, data}, [&](const Call& call) {
    return Kernel::Pwrite(fd, data, call.bytes, offset);
  });
}

int HookedKernel::Ftruncate(int fd, uint64_t size_bytes) {
  return Run({Op::kFtruncate, fd, size_bytes},
             [&](const Call&) { return Kernel::Ftruncate(fd, size_bytes); });
}

int HookedKernel::Fallocate(int fd, int mode, uint64_t offset, uint64_t bytes) {
  return Run({Op::kFallocate, fd, offset, bytes, mode}, [&](const Call&) {
    return Kernel::Fallocate(fd, mode, offset, bytes);
  });
}

int HookedKernel::Fdatasync(int fd) {
  return Run({Op::kFdatasync, fd},
             [&](const Call&) { return AfterSync(fd, Kernel::Fdatasync(fd)); });
}

int HookedKernel::Fsync(int fd) {
  return Run({Op::kFsync, fd},
             [&](const Call&) { return AfterSync(fd, Kernel::Fsync(fd)); });
}

int HookedKernel::SyncFileRange(int fd, uint64_t offset, uint64_t bytes,
                                unsigned flags) {
  return Run({Op::kSyncFileRange, fd, offset, bytes, static_cast<int>(flags)},
             [&](const Call&) {
               return Kernel::SyncFileRange(fd, offset, bytes, flags);
             });
}

int HookedKernel::Fstat(int fd, struct stat* result) {
  return Run({Op::kFstat, fd, 0, 0, 0, nullptr, result},
             [&](const Call&) { return Kernel::Fstat(fd, result); });
}

int HookedKernel::Fstatfs(int fd, struct statfs* result) {
  return Run({Op::kFstatfs, fd}, [&](const Call&) {
    if (Kernel::Fstatfs(fd, result) != 0) return -1;
    if (file_system_magic != 0) result->f_type = file_system_magic;
    if (free_bytes != core::kNever) {
      result->f_bavail = free_bytes / result->f_frsize;
    }
    return 0;
  });
}

int HookedKernel::Fcntl(int fd, int command, intptr_t argument) {
  return Run({Op::kFcntl, fd, 0, 0, command},
             [&](const Call&) { return Kernel::Fcntl(fd, command, argument); });
}

int HookedKernel::Dup3(int fd, int new_fd, int flags) {
  return Run({Op::kDup3, fd, static_cast<uint64_t>(new_fd), 0, flags},
             [&](const Call&) { return Kernel::Dup3(fd, new_fd, flags); });
}

int HookedKernel::Link(const char* from, const char* to) {
  return Run({Op::kLink, -1, 0, 0, 0, from, nullptr, to},
             [&](const Call&) { return Kernel::Link(from, to); });
}

int HookedKernel::Rename(const char* from, const char* to, unsigned flags) {
  return Run(
      {Op::kRename, -1, 0, 0, static_cast<int>(flags), from, nullptr, to},
      [&](const Call&) { return Kernel::Rename(from, to, flags); });
}

int HookedKernel::Unlink(const char* path) {
  return Run({Op::kUnlink, -1, 0, 0, 0, path},
             [&](const Call&) { return Kernel::Unlink(path); });
}

int HookedKernel::AddWatch(int fd, const char* path, uint32_t mask) {
  return Run({Op::kAddWatch, fd, 0, 0, static_cast<int>(mask), path},
             [&](const Call&) { return Kernel::AddWatch(fd, path, mask); });
}

int HookedKernel::QueuedBytes(int fd) {
  return Run({Op::kQueuedBytes, fd},
             [&](const Call&) { return Kernel::QueuedBytes(fd); });
}

int HookedKernel::StartThread(void* (*body)(void*)) {
  return Run({Op::kStartThread},
             [&](const Call&) { return Kernel::StartThread(body); });
}

core::LinuxRelease HookedKernel::Release() {
  if (is_linux_5_4) return {5, 4};
  return {6, is_linux_6_1 ? 1 : 15};
}

uint64_t HookedKernel::NowNanos() {
  const uint64_t stopped_nanos = stopped_nanos_;
  return (stopped_nanos != 0 ? stopped_nanos : Kernel::NowNanos()) +
         clock_offset_nanos_ + std::exchange(journal_nanos, 0);
}

}  // namespace prewal::test
