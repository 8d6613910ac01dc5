#ifndef PREWAL_ENV_CORE_OS_LEASE_H_
#define PREWAL_ENV_CORE_OS_LEASE_H_

#include <sys/types.h>

#include <csignal>
#include <cstdint>

#include "env/core/os/io.h"

// Write leases, see fcntl(2). While we hold one, the kernel keeps anyone else's
// open() of the file waiting, and tells us.

namespace prewal::core {

// The notice of a break. It is ignored by default, and few hosts use it. No
// handler is installed: the watcher thread waits for it.
constexpr int kLeaseSignal = SIGURG;

// Has notices sent to `watcher_thread`, which must block kLeaseSignal. Fails
// with EAGAIN while the file is open through another description.
[[nodiscard]] Errno TakeLease(int fd, pid_t watcher_thread);

void ReleaseLease(int fd);

// False once someone is waiting, or has given up waiting. Waits for no disk.
bool IsLeaseIntact(int fd);

// Of a lease that is breaking: whether nobody waits for it. That opener had
// O_NONBLOCK and got EAGAIN, or was interrupted.
bool WasOpenerTurnedAway(int fd);

// How long the kernel keeps an opener waiting before it revokes the lease.
uint64_t LeaseBreakNanos();

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_LEASE_H_
