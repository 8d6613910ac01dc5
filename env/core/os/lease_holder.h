#ifndef PREWAL_ENV_CORE_OS_LEASE_HOLDER_H_
#define PREWAL_ENV_CORE_OS_LEASE_HOLDER_H_

#include <sys/types.h>

#include <optional>
#include <string>

namespace prewal::core {

// The process that holds a write lease on the file at `path`, by /proc/locks.
// Breaks no lease, as any real open() would, even with O_NONBLOCK.
//
// Empty also without /proc, if the holder is outside our PID namespace, and now
// and then if a long table changes while it is read. On btrfs it can mistake a
// file for one in another subvolume.
std::optional<pid_t> FindLeaseHolder(const std::string& path);

// Whether /proc/locks shows someone who waits for the lease on `fd`.
bool ShowsWaitingOpener(int fd);

// Whether this process holds a lease or a lock of any kind on it. Opening the
// file would break the one, and closing it would release the other.
bool IsLockedByThisProcess(const std::string& path);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_LEASE_HOLDER_H_
