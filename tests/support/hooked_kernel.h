#ifndef PREWAL_TESTS_SUPPORT_HOOKED_KERNEL_H_
#define PREWAL_TESTS_SUPPORT_HOOKED_KERNEL_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "env/core/os/kernel.h"
#include "env/core/os/units.h"

namespace prewal::test {

enum class Op {
  kOpen,
  kClose,
  kPread,
  kPwrite,  // Or a write, at the descriptor's offset.
  kFtruncate,
  kFallocate,
  kFdatasync,
  kFsync,
  kSyncFileRange,
  kFstat,
  kFstatfs,
  kFcntl,
  kDup3,
  kLink,
  kRename,
  kUnlink,
  kAddWatch,
  kQueuedBytes,  // The background makes this call at any time.
  kStartThread,
};

// One system call of the core. A hook may lower `bytes` to make it short.
struct Call {
  Op op;
  int fd = -1;
  uint64_t offset = 0;  // For kFtruncate, the size; for kDup3, the number.
  uint64_t bytes = 0;
  int flags = 0;                   // Or the mode, or the command.
  const void* data = nullptr;      // What kPwrite writes, or the path.
  struct stat* status = nullptr;   // kFstat's result.
  const char* new_path = nullptr;  // Of kLink and kRename.

  bool IsSync() const { return op == Op::kFdatasync || op == Op::kFsync; }
  bool WritesZeros() const;
};

// Makes the real call, and returns its result.
using Proceed = std::function<ssize_t()>;

// Runs in place of each call, on the caller's thread, maybe on many at once.
using Hook = std::function<ssize_t(Call& call, const Proceed& proceed)>;

// For a hook to return.
ssize_t Fail(int error);

// The real kernel, with a hook around each call and a clock that can be moved.
// It reports ext4, and makes the sync of a growing file seem slow, so that
// tests behave alike on any local file system.
class HookedKernel final : public core::Kernel {
 public:
  // Installs the one instance, with all of its settings reset, and has the
  // core check its invariants.
  static HookedKernel& Install();
  static HookedKernel& Get();

  // Returns once no call is left in the previous hook.
  void SetHook(Hook hook);
  void AdvanceClock(uint64_t nanos) { clock_offset_nanos_ += nanos; }

  // Until the next Install, only AdvanceClock moves it, so no WAL falls quiet.
  void StopClock() { stopped_nanos_ = Kernel::NowNanos(); }

  // 0 reports the real type.
  std::atomic<uint32_t> file_system_magic{0};
  // Otherwise a recent one.
  std::atomic<bool> is_linux_5_4{false};
  std::atomic<bool> is_linux_6_1{false};
  // kNever reports the real values.
  std::atomic<uint64_t> free_bytes{core::kNever};

  int Open(const char* path, int flags, mode_t mode) override;
  int Close(int fd) override;
  ssize_t Pread(int fd, void* data, size_t bytes, uint64_t offset) override;
  ssize_t Write(int fd, const void* data, size_t bytes) override;
  ssize_t Pwrite(int fd, const void* data, size_t bytes,
                 uint64_t offset) override;
  int Ftruncate(int fd, uint64_t size_bytes) override;
  int Fallocate(int fd, int mode, uint64_t offset, uint64_t bytes) override;
  int Fdatasync(int fd) override;
  int Fsync(int fd) override;
  int SyncFileRange(int fd, uint64_t offset, uint64_t bytes,
                    unsigned flags) override;
  int Fstat(int fd, struct stat* result) override;
  int Fstatfs(int fd, struct statfs* result) override;
  int Fcntl(int fd, int command, intptr_t argument) override;
  int Dup3(int fd, int new_fd, int flags) override;
  int Link(const char* from, const char* to) override;
  int Rename(const char* from, const char* to, unsigned flags) override;
  int Unlink(const char* path) override;
  int AddWatch(int fd, const char* path, uint32_t mask) override;
  int QueuedBytes(int fd) override;
  int StartThread(void* (*body)(void*)) override;
  core::LinuxRelease Release() override;
  uint64_t NowNanos() override;

 private:
  template <typename Real>
  auto Run(Call call, const Real& real);

  std::mutex mutex_;
  std::atomic<bool> has_hook_{false};
  std::shared_ptr<Hook> hook_;
  std::atomic<uint64_t> clock_offset_nanos_{0};
  std::atomic<uint64_t> stopped_nanos_{0};
};

// Returns once the background threads have nothing left to do.
void AwaitBackground();

// Sets a hook for as long as what it captures lives.
class ScopedHook {
 public:
  ScopedHook(HookedKernel& kernel, Hook hook) : kernel_(kernel) {
    kernel_.SetHook(std::move(hook));
  }
  ScopedHook(const ScopedHook&) = delete;
  ~ScopedHook() { kernel_.SetHook(nullptr); }

 private:
  HookedKernel& kernel_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SUPPORT_HOOKED_KERNEL_H_
