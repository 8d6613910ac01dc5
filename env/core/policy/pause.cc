#include "env/core/policy/pause.h"

#include <fcntl.h>

namespace prewal::core {
namespace {

struct flock PauseLock(int type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_start = kPauseLockOffset;
  lock.l_len = 1;
  return lock;
}

}  // namespace

Errno SetPauseLock(int directory_fd, bool is_set) {
  struct flock lock = PauseLock(is_set ? F_RDLCK : F_UNLCK);
  return Retry([&] { return fcntl(directory_fd, F_OFD_SETLK, &lock); });
}

bool HasPauseLock(int directory_fd) {
  struct flock lock = PauseLock(F_WRLCK);
  return fcntl(directory_fd, F_OFD_GETLK, &lock) == 0 &&
         lock.l_type != F_UNLCK && lock.l_len == 1;
}

bool HasPauseFile(int directory_fd) {
  struct stat status {};
  return fstatat(directory_fd, kPauseFileName, &status, AT_SYMLINK_NOFOLLOW) ==
         0;
}

}  // namespace prewal::core
