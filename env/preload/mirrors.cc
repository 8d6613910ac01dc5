#include "env/preload/mirrors.h"

#include <fcntl.h>

#include "env/preload/slots.h"

namespace prewal::preload {

int OpenMirror(core::LiveWal* wal, int flags) {
  if ((flags & (O_ACCMODE | O_DIRECTORY | O_EXCL | O_TRUNC)) != O_RDONLY) {
    return -1;
  }
  core::ScopedFd file;
  wal->OpenMirror(flags & ~(O_CREAT | O_NOFOLLOW), &file);
  if (static_cast<unsigned>(file.get()) >= kMaxDescriptors) return -1;
  if ((flags & O_CLOEXEC) == 0) fcntl(file.get(), F_SETFD, 0);
  SetSlot(file.get(), wal->descriptor().id().second << kTagBits | kMirror);
  return file.Release();
}

void NoteDuplicateIfMirror(int fd, int new_fd) {
  if (Holds(fd, kMirror) && static_cast<unsigned>(new_fd) < kMaxDescriptors &&
      IsHostCall()) {
    SetSlot(new_fd, descriptor_slots[fd]);
  }
}

bool ShowMirrorAsWal(int fd, struct stat* status) {
  // The number may have been closed and reused unseen.
  if (!Holds(fd, kMirror) || !S_ISREG(status->st_mode) ||
      status->st_nlink != 0) {
    return false;
  }
  status->st_ino = descriptor_slots[fd] >> kTagBits;
  status->st_nlink = 1;
  return true;
}

}  // namespace prewal::preload
