#include "env/core/os/io.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "env/core/os/kernel.h"

namespace prewal::core {

std::string ErrnoText(Errno error) {
  return std::generic_category().message(error);
}

Errno CheckSizeLimit(uint64_t size_bytes) {
  return size_bytes > kernel().FileSizeLimitBytes() ? EFBIG : 0;
}

ScopedFd::~ScopedFd() {
  if (fd_ >= 0) kernel().Close(fd_);
}

Errno ScopedFd::Open(const std::string& path, int flags, mode_t mode) {
  return Retry([&] {
    return fd_ = kernel().Open(path.c_str(), flags | O_CLOEXEC, mode);
  });
}

Errno ReadAt(int fd, uint64_t offset, size_t bytes, char* data,
             size_t* read_bytes) {
  size_t& done = *read_bytes;
  for (done = 0; done < bytes;) {
    const ssize_t result =
        kernel().Pread(fd, data + done, bytes - done, offset + done);
    if (result > 0) {
      done += result;
    } else if (result == 0) {
      break;
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

Errno ReadExactlyAt(int fd, uint64_t offset, size_t bytes, char* data) {
  size_t read_bytes = 0;
  const Errno error = ReadAt(fd, offset, bytes, data, &read_bytes);
  return error == 0 && read_bytes < bytes ? EIO : error;
}

uint64_t OffsetOf(int fd) { return std::max<off_t>(lseek(fd, 0, SEEK_CUR), 0); }

void SeekToLimit(int fd) {
  off_t offset = 0;
  for (off_t step = off_t{1} << 62; step > 0; step /= 2) {
    if (lseek(fd, offset + step, SEEK_SET) >= 0) offset += step;
  }
}

Errno StatOf(int fd, struct stat* status) {
  return Retry([&] { return kernel().Fstat(fd, status); });
}

Errno StatVolume(int fd, struct statfs* status) {
  return Retry([&] { return kernel().Fstatfs(fd, status); });
}

Errno Resize(int fd, uint64_t size_bytes) {
  return Retry([&] { return kernel().Ftruncate(fd, size_bytes); });
}

Errno SyncFile(int fd, SyncKind kind) {
  return Retry([&] {
    return kind == SyncKind::kData ? kernel().Fdatasync(fd)
                                   : kernel().Fsync(fd);
  });
}

Errno SyncDirectory(const std::string& path) {
  ScopedFd directory;
  if (Errno error = directory.Open(path, O_RDONLY | O_DIRECTORY)) return error;
  return SyncFile(directory.get(), SyncKind::kDataAndMetadata);
}

}  // namespace prewal::core
