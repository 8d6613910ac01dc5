#include "env/core/policy/pause.h"

#include <fcntl.h>

namespace prewal::core {
namespace {

struct flock ByteLock(Sign sign, int type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_start = static_cast<off_t>(sign);
  lock.l_len = 1;
  return lock;
}

}  // namespace

Errno SetSign(int directory_fd, Sign sign, bool is_set) {
  struct flock lock = ByteLock(sign, is_set ? F_RDLCK : F_UNLCK);
  return Retry([&] { return fcntl(directory_fd, F_OFD_SETLK, &lock); });
}

bool HasSign(int directory_fd, Sign sign) {
  struct flock lock = ByteLock(sign, F_WRLCK);
  return fcntl(directory_fd, F_OFD_GETLK, &lock) == 0 &&
         lock.l_type != F_UNLCK && lock.l_len == 1;
}

Reason FindPause(int directory_fd) {
  struct stat status {};
  if (fstatat(directory_fd, kPauseFileName, &status, AT_SYMLINK_NOFOLLOW) ==
          0 ||
      HasSign(directory_fd, Sign::kPaused)) {
    return Reason::kPaused;
  }
  return HasSign(directory_fd, Sign::kBeingRead) ? Reason::kBeingRead
                                                 : Reason::kNone;
}

}  // namespace prewal::core
