#include "env/core/live/descriptors.h"

#include <fcntl.h>

#include <utility>

#include "env/core/os/kernel.h"
#include "env/core/os/lease.h"

namespace prewal::core {

Errno Descriptors::Duplicate() {
  // Above the numbers that a host reuses first, yet within the 64 that the
  // kernel's table starts with: to grow that stalls for milliseconds.
  constexpr int kLowestNumber = 48;
  if (!IsTheWal(engines_)) return EBADF;
  return Retry([&] {
    return duplicate_ =
               kernel().Fcntl(engines_, F_DUPFD_CLOEXEC, kLowestNumber);
  });
}

void Descriptors::CloseDuplicate() {
  if (const int fd = duplicate_.exchange(-1); IsTheWal(fd)) kernel().Close(fd);
}

Errno Descriptors::TakeLease(pid_t watcher_thread) {
  const Errno error = core::TakeLease(duplicate_, watcher_thread);
  is_leased_ = error == 0;
  return error;
}

void Descriptors::ReleaseLease() {
  if (std::exchange(is_leased_, false)) core::ReleaseLease(Checked());
}

int Descriptors::Checked() const {
  for (const int fd : {duplicate_.load(), engines_.load()}) {
    if (IsTheWal(fd)) return fd;
  }
  return -1;
}

bool Descriptors::IsTheWal(int fd) const {
  struct stat status {};
  const Errno error = fd < 0 ? EBADF : StatOf(fd, &status);
  // A file system that has failed answers EIO.
  return error == 0 ? IdOf(status) == id_ : error != EBADF;
}

}  // namespace prewal::core
