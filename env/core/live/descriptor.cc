#include "env/core/live/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include "env/core/os/kernel.h"
#include "env/core/os/process.h"

namespace prewal::core {
namespace {

// Above the numbers that a host reuses first, yet within the 64 that the
// kernel's table starts with: to grow that stalls for milliseconds.
constexpr int kLowestDuplicate = 48;

constexpr int kPluginTag = 60;

int Duplicate(int fd) {
  const int high = kernel().Fcntl(fd, F_DUPFD_CLOEXEC, kLowestDuplicate);
  return high >= 0 ? high
                   : kernel().Fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

}  // namespace

bool IsOpenOn(int fd, const FileId& id) {
  struct stat status {};
  const Errno error = fd < 0 ? EBADF : StatOf(fd, &status);
  // A file system that has failed answers EIO.
  return error == 0 ? IdOf(status) == id : error != EBADF;
}

void TagAsPluginOwned(int fd) { fcntl(fd, F_SETSIG, kPluginTag); }

bool IsPluginOwned(int fd) { return fcntl(fd, F_GETSIG) == kPluginTag; }

// Closing a duplicate of another file would drop the host's locks on it, so the
// number is checked first too.
CheckedFd::CheckedFd(int fd, const FileId& id)
    : duplicate_(IsOpenOn(fd, id) ? Duplicate(fd) : -1),
      fd_(duplicate_.get() >= 0 ? duplicate_.get() : fd) {
  if (!IsOpenOn(fd_, id)) fd_ = -1;
}

bool Descriptor::IsOrWas(const FileId& id) const {
  return id.first == device_ &&
         (id.second == inode_ || id.second == former_inode_);
}

void Descriptor::ForgetFormer(const FileId& id) {
  ino_t inode = id.second;
  former_inode_.compare_exchange_strong(inode, 0);
}

Errno Descriptor::Replace(int fd, const FileId& id) {
  const int flags = (fcntl(number_, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0;
  if (IsPluginOwned(number_)) TagAsPluginOwned(fd);
  // So that neither a fork nor FindLive sees the change half made.
  const MutexLock lock(&table_mutex);
  if (Errno error = Retry([&] { return kernel().Dup3(fd, number_, flags); })) {
    return error;
  }
  former_inode_ = inode_.exchange(id.second);
  return 0;
}

Errno Descriptor::Close() {
  const int fd = number_.exchange(-1);
  return !IsOpenOn(fd, id()) || kernel().Close(fd) == 0 ? 0 : errno;
}

}  // namespace prewal::core
