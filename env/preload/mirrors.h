#ifndef PREWAL_ENV_PRELOAD_MIRRORS_H_
#define PREWAL_ENV_PRELOAD_MIRRORS_H_

#include <sys/stat.h>

#include "env/core/live/live_wal.h"

// Readers of a live WAL in its writer's process, such as a replication feed or
// a checkpoint. Opening the WAL itself would cost a move each time. So each
// gets a real descriptor of the WAL's mirror: an unnamed copy that receives
// every append.

namespace prewal::preload {

// Inside EnterCore. -1 if an open with `flags` is to get the WAL itself.
int OpenMirror(core::LiveWal* wal, int flags);

// After a call that has duplicated `fd`. `new_fd` is its result, and may be -1.
void NoteDuplicateIfMirror(int fd, int new_fd);

// If `*status` is a mirror's, gives it the WAL's inode and returns true. Tools
// compare the two to see whether a file was replaced as they opened it.
bool ShowMirrorAsWal(int fd, struct stat* status);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_MIRRORS_H_
