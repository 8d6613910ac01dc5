#include "env/core/os/kernel.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <ctime>
#include <iterator>

#include "env/core/os/units.h"

namespace prewal::core {
namespace {

off_t Offset(uint64_t value) { return static_cast<off_t>(value); }

}  // namespace

int Kernel::Open(const char* path, int flags, mode_t mode) {
  return open(path, flags, mode);
}

int Kernel::Close(int fd) { return close(fd); }

ssize_t Kernel::Pread(int fd, void* data, size_t bytes, uint64_t offset) {
  return pread(fd, data, bytes, Offset(offset));
}

ssize_t Kernel::Write(int fd, const void* data, size_t bytes) {
  return write(fd, data, bytes);
}

ssize_t Kernel::Pwrite(int fd, const void* data, size_t bytes,
                       uint64_t offset) {
  return pwrite(fd, data, bytes, Offset(offset));
}

int Kernel::Ftruncate(int fd, uint64_t size_bytes) {
  return ftruncate(fd, Offset(size_bytes));
}

int Kernel::Fallocate(int fd, int mode, uint64_t offset, uint64_t bytes) {
  return fallocate(fd, mode, Offset(offset), Offset(bytes));
}

int Kernel::Fdatasync(int fd) { return fdatasync(fd); }

int Kernel::Fsync(int fd) { return fsync(fd); }

int Kernel::SyncFileRange(int fd, uint64_t offset, uint64_t bytes,
                          unsigned flags) {
  return sync_file_range(fd, Offset(offset), Offset(bytes), flags);
}

int Kernel::Fstat(int fd, struct stat* result) { return fstat(fd, result); }

int Kernel::Fstatfs(int fd, struct statfs* result) {
  return fstatfs(fd, result);
}

int Kernel::Fcntl(int fd, int command, intptr_t argument) {
  return fcntl(fd, command, argument);
}

int Kernel::Dup3(int fd, int new_fd, int flags) {
  return dup3(fd, new_fd, flags);
}

int Kernel::Link(const char* from, const char* to) {
  return linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW);
}

int Kernel::Rename(const char* from, const char* to, unsigned flags) {
  return static_cast<int>(
      syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, flags));
}

int Kernel::Unlink(const char* path) { return unlink(path); }

int Kernel::AddWatch(int fd, const char* path, uint32_t mask) {
  return inotify_add_watch(fd, path, mask);
}

int Kernel::QueuedBytes(int fd) {
  int bytes = 0;
  return ioctl(fd, FIONREAD, &bytes) == 0 ? bytes : -1;
}

uint64_t Kernel::FileSizeLimitBytes() {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0) return 0;
  return limit.rlim_cur == RLIM_INFINITY ? kNever : limit.rlim_cur;
}

LinuxRelease Kernel::Release() {
  utsname names{};
  LinuxRelease release;
  uname(&names);
  const char* const end = std::end(names.release);
  const char* dot = std::from_chars(names.release, end, release.first).ptr;
  if (*dot == '.') std::from_chars(dot + 1, end, release.second);
  return release;
}

uint64_t Kernel::NowNanos() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * kSecondNanos + now.tv_nsec;
}

int Kernel::StartThread(void* (*body)(void*)) {
  // The mask is inherited, so the thread never takes a signal of the host's.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, body, nullptr);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error != 0) {
    errno = error;
    return -1;
  }
  pthread_detach(thread);
  return 0;
}

}  // namespace prewal::core
