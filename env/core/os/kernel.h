#ifndef PREWAL_ENV_CORE_OS_KERNEL_H_
#define PREWAL_ENV_CORE_OS_KERNEL_H_

#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace prewal::core {

using LinuxRelease = std::pair<int, int>;  // Major and minor.

// Flags of renameat2, which older C libraries do not name.
constexpr unsigned kRenameNoReplace = 1;
constexpr unsigned kRenameExchange = 2;

// FALLOC_FL_WRITE_ZEROES, which older headers lack.
constexpr int kFallocateWriteZeroes = 0x80;

// The system calls that the core's behaviour depends on. This class makes the
// real ones, with the C library's results and errno; tests derive from it to
// record, fail or delay them. Thread-safe.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual int Open(const char* path, int flags, mode_t mode);
  virtual int Close(int fd);
  virtual ssize_t Pread(int fd, void* data, size_t bytes, uint64_t offset);
  virtual ssize_t Write(int fd, const void* data, size_t bytes);
  virtual ssize_t Pwrite(int fd, const void* data, size_t bytes,
                         uint64_t offset);
  virtual int Ftruncate(int fd, uint64_t size_bytes);
  virtual int Fallocate(int fd, int mode, uint64_t offset, uint64_t bytes);
  virtual int Fdatasync(int fd);
  virtual int Fsync(int fd);
  virtual int SyncFileRange(int fd, uint64_t offset, uint64_t bytes,
                            unsigned flags);
  virtual int Fstat(int fd, struct stat* result);
  virtual int Fstatfs(int fd, struct statfs* result);
  virtual int Fcntl(int fd, int command, intptr_t argument);
  virtual int Dup3(int fd, int new_fd, int flags);

  // Follows `from` if it is a symbolic link.
  virtual int Link(const char* from, const char* to);
  virtual int Rename(const char* from, const char* to, unsigned flags);
  virtual int Unlink(const char* path);

  // inotify_add_watch, and FIONREAD as a result.
  virtual int AddWatch(int fd, const char* path, uint32_t mask);
  virtual int QueuedBytes(int fd);

  // The soft RLIMIT_FSIZE, or kNever.
  virtual uint64_t FileSizeLimitBytes();

  // Zeros if it is unknown.
  virtual LinuxRelease Release();

  // A monotonic clock.
  virtual uint64_t NowNanos();

  // Runs `body` on a detached thread that blocks all signals.
  virtual int StartThread(void* (*body)(void*));
};

inline std::atomic<Kernel*> replacement_kernel{nullptr};

inline Kernel& kernel() {
  // Never destroyed: our threads run on while the process exits.
  static auto* const real = new Kernel;
  Kernel* replacement = replacement_kernel.load(std::memory_order_acquire);
  return replacement != nullptr ? *replacement : *real;
}

// Replaces kernel(); null restores the real one. Background threads may go on
// using `replacement`, so it must never be destroyed.
inline void SetKernel(Kernel* replacement) { replacement_kernel = replacement; }

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_KERNEL_H_
