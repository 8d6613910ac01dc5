#include "env/core/os/io.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "env/core/os/kernel.h"

namespace prewal::core {

std::string ErrnoText(Errno error) {
  return std::generic_category().message(error);
}

std::string ParentOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

std::string Resolved(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

bool IsNameOf(const std::string& path, const FileId& id) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && IdOf(status) == id;
}

Errno ListDirectory(const std::string& directory,
                    std::vector<std::string>* names) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()),
                                                    closedir);
  if (!listing) return errno;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) return errno;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names->emplace_back(name);
  }
}

std::string TextOf(const std::string& path) {
  ScopedFd file;
  std::string text;
  char buffer[4096];
  if (file.Open(path, O_RDONLY) != 0) return text;
  for (ssize_t bytes = 0;
       (bytes = read(file.get(), buffer, sizeof buffer)) > 0;) {
    text.append(buffer, bytes);
  }
  return text;
}

std::optional<uint32_t> ReadNumber(const std::string& path) {
  ScopedFd file;
  char text[16];
  size_t text_bytes = 0;
  uint32_t number = 0;
  if (file.Open(path, O_RDONLY) != 0 ||
      ReadAt(file.get(), 0, sizeof text, text, &text_bytes) != 0 ||
      std::from_chars(text, text + text_bytes, number).ec != std::errc()) {
    return std::nullopt;
  }
  return number;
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

Errno WriteAt(int fd, uint64_t offset, std::string_view data,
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

std::string LinkTo(int fd) {
  // The first came with Linux 3.17; the second is empty once main has exited.
  const bool has_thread_self = access("/proc/thread-self", F_OK) == 0;
  return (has_thread_self ? "/proc/thread-self/fd/" : "/proc/self/fd/") +
         std::to_string(fd);
}

}  // namespace prewal::core
