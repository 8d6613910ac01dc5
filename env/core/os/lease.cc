#include "env/core/os/lease.h"

#include <fcntl.h>

#include "env/core/os/kernel.h"
#include "env/core/os/lease_holder.h"
#include "env/core/os/units.h"

namespace prewal::core {
namespace {

Errno Control(int fd, int command, intptr_t argument) {
  return Retry([&] { return kernel().Fcntl(fd, command, argument); });
}

}  // namespace

Errno TakeLease(int fd, pid_t watcher_thread) {
  // Every release resets both settings, to a SIGIO that kills the process.
  const f_owner_ex owner = {F_OWNER_TID, watcher_thread};
  if (Errno error = Control(fd, F_SETSIG, kLeaseSignal)) return error;
  if (Errno error =
          Control(fd, F_SETOWN_EX, reinterpret_cast<intptr_t>(&owner))) {
    return error;
  }
  return Control(fd, F_SETLEASE, F_WRLCK);
}

void ReleaseLease(int fd) { Control(fd, F_SETLEASE, F_UNLCK); }

bool IsLeaseIntact(int fd) {
  return kernel().Fcntl(fd, F_GETLEASE, 0) == F_WRLCK;
}

bool WasOpenerTurnedAway(int fd) {
  // A waiting opener stands in the way of a new lease, but only from Linux 6.1
  // on. /proc/locks shows it too, at the cost of some milliseconds.
  return Control(fd, F_SETSIG, kLeaseSignal) == 0 &&
         Control(fd, F_SETLEASE, F_WRLCK) == 0 &&
         (kernel().Release() >= LinuxRelease{6, 1} || !ShowsWaitingOpener(fd));
}

uint64_t LeaseBreakNanos() {
  constexpr uint32_t kDefaultSeconds = 45;
  const uint32_t seconds =
      ReadNumber("/proc/sys/fs/lease-break-time").value_or(kDefaultSeconds);
  return seconds == 0 ? kNever : seconds * kSecondNanos;
}

}  // namespace prewal::core
