#ifndef PREWAL_ENV_CORE_POLICY_PAUSE_H_
#define PREWAL_ENV_CORE_POLICY_PAUSE_H_

#include <sys/types.h>

#include "env/core/os/io.h"

// How other processes keep the WALs of a directory stock. A pauser first sets
// one of two signs, and then opens the directory. A writer looks for them
// before it pads a WAL, and whenever the directory was opened.
//
// Writers and pausers may be of different releases: these values are fixed.

namespace prewal::core {

// A file of this name beside the WALs is a pause that lasts.
constexpr char kPauseFileName[] = "PREWAL_PAUSED";

// A read lock on this byte of the directory itself is a pause that ends with
// its holder. Unlike flock, it cannot be mistaken for a lock of the host's.
constexpr off_t kPauseLockOffset = 0x70726577616c00;

// `directory_fd` is open for reading. The lock belongs to that open
// description, and is seen only through others.
[[nodiscard]] Errno SetPauseLock(int directory_fd, bool is_set);
bool HasPauseLock(int directory_fd);

bool HasPauseFile(int directory_fd);

inline bool IsPaused(int directory_fd) {
  return HasPauseFile(directory_fd) || HasPauseLock(directory_fd);
}

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_PAUSE_H_
