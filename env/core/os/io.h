#ifndef PREWAL_ENV_CORE_OS_IO_H_
#define PREWAL_ENV_CORE_OS_IO_H_

#include <sys/stat.h>
#include <sys/statfs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "env/core/os/kernel.h"

// Whole operations on descriptors: EINTR and short transfers end here.

namespace prewal::core {

// 0 for success, else an errno value.
using Errno = int;

std::string ErrnoText(Errno error);

// Calls `system_call` until it is not interrupted.
template <typename Call>
Errno Retry(const Call& system_call) {
  while (system_call() < 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

// Device and inode.
using FileId = std::pair<dev_t, ino_t>;

inline FileId IdOf(const struct stat& status) {
  return {status.st_dev, status.st_ino};
}

// EFBIG if a file of this size would pass RLIMIT_FSIZE. Ask before growing any
// file but by the engine's own bytes: the kernel's SIGXFSZ kills the host.
[[nodiscard]] Errno CheckSizeLimit(uint64_t size_bytes);

// Owns a descriptor.
class ScopedFd {
 public:
  ScopedFd() = default;
  explicit ScopedFd(int fd) : fd_(fd) {}
  ScopedFd(ScopedFd&& other) noexcept : fd_(other.Release()) {}
  ScopedFd& operator=(ScopedFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~ScopedFd();

  // Opens `path`, close-on-exec. Requires that none is open yet.
  [[nodiscard]] Errno Open(const std::string& path, int flags, mode_t mode = 0);

  int get() const { return fd_; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// As an offset: the descriptor's own, which then moves.
constexpr uint64_t kOwnOffset = UINT64_MAX;

// `*written_bytes` says how far it came, also after an error.
[[nodiscard]] inline Errno WriteAt(int fd, uint64_t offset,
                                   std::string_view data,
                                   size_t* written_bytes) {
  size_t& done = *written_bytes;
  for (done = 0; done < data.size();) {
    const std::string_view rest = data.substr(done);
    const ssize_t result =
        offset == kOwnOffset
            ? kernel().Write(fd, rest.data(), rest.size())
            : kernel().Pwrite(fd, rest.data(), rest.size(), offset + done);
    if (result > 0) {
      done += result;
    } else if (result == 0) {
      return EIO;  // No progress and no reason: do not spin.
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

// `*read_bytes` is less than `bytes` only at the file's end or after an error.
[[nodiscard]] Errno ReadAt(int fd, uint64_t offset, size_t bytes, char* data,
                           size_t* read_bytes);

// Fails with EIO at the file's end.
[[nodiscard]] Errno ReadExactlyAt(int fd, uint64_t offset, size_t bytes,
                                  char* data);

// 0 if `fd` has none.
uint64_t OffsetOf(int fd);

// Moves the offset to the file system's limit, so that `write` fails for all
// who share it. Writes that name an offset still work.
void SeekToLimit(int fd);

[[nodiscard]] Errno StatOf(int fd, struct stat* status);
[[nodiscard]] Errno StatVolume(int fd, struct statfs* status);
[[nodiscard]] Errno Resize(int fd, uint64_t size_bytes);

enum class SyncKind { kData, kDataAndMetadata };  // fdatasync, fsync
[[nodiscard]] Errno SyncFile(int fd, SyncKind kind);

// Makes the names in a directory durable.
[[nodiscard]] Errno SyncDirectory(const std::string& path);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_IO_H_
