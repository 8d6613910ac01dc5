#ifndef PREWAL_ENV_CORE_POLICY_PAUSE_H_
#define PREWAL_ENV_CORE_POLICY_PAUSE_H_

#include <string>

#include "env/core/os/io.h"
#include "env/core/policy/reason.h"

// How other processes keep the WALs of a directory stock. A pauser first sets
// its sign, and then opens each WAL once, which ends any tail. A writer looks
// for the signs after it has taken its lease, so it misses neither.
//
// Writers and pausers may be of different releases: these values are fixed.

namespace prewal::core {

// A file of this name beside the WALs is a pause that lasts.
constexpr char kPauseFileName[] = "PREWAL_PAUSED";

// A read lock on one byte of the directory itself, which ends with its holder.
// Unlike flock, it cannot be mistaken for a lock of the host's.
enum class Sign : int64_t {
  kPaused = 0x70726577616c00,  // By `prewal pause`, around a command.
  kBeingRead,                  // By the guard, for a reader.
  kGuarded,                    // Only says that a guard watches it.
};

// `directory_fd` is open for reading. A sign belongs to that open description,
// and is seen only through others. Set at most one on each: two would merge.
[[nodiscard]] Errno SetSign(int directory_fd, Sign sign, bool is_set);
bool HasSign(int directory_fd, Sign sign);

// kPaused, kBeingRead or kNone.
Reason FindPause(int directory_fd);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_PAUSE_H_
