#include "tools/common/in_use.h"

#include <fcntl.h>

#include <csignal>

#include "env/core/policy/volume.h"
#include "tools/common/failure.h"

namespace prewal::tools {
namespace {

// The lock that the engines take.
struct flock WholeFileLock() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

}  // namespace

std::string ProcessName(pid_t pid) {
  return pid > 0 ? "process " + std::to_string(pid) : "another process";
}

DatabaseLock::DatabaseLock(const std::string& directory, Intent intent)
    : path_(directory + "/LOCK") {
  const int access = intent == Intent::kTake ? O_RDWR : O_RDONLY;
  const core::Errno error = file_.Open(path_, access | O_NONBLOCK);
  if (error != ENOENT) Check(error, "open", path_);
}

std::optional<pid_t> DatabaseLock::Holder() const {
  if (!exists()) return std::nullopt;
  struct flock lock = WholeFileLock();
  Check(core::Retry([&] { return fcntl(file_.get(), F_GETLK, &lock); }), "test",
        path_);
  if (lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid > 0 ? lock.l_pid : 0;
}

std::optional<pid_t> DatabaseLock::Take() const {
  if (!exists()) return std::nullopt;
  struct flock lock = WholeFileLock();
  const core::Errno error =
      core::Retry([&] { return fcntl(file_.get(), F_SETLK, &lock); });
  if (error == EAGAIN || error == EACCES) return Holder().value_or(0);
  Check(error, "lock", path_);
  return std::nullopt;
}

Writers FindWriters(int fd) {
  // There a lease knows nothing of other hosts, or is refused for no reason.
  if (core::IdentifyVolume(fd).objection == core::Reason::kNetworkFs) {
    return Writers::kUnknown;
  }
  // A writer that opens the file just now must not kill us with SIGIO.
  if (fcntl(fd, F_SETSIG, SIGURG) != 0) return Writers::kUnknown;
  if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0) {
    return errno == EAGAIN ? Writers::kSome : Writers::kUnknown;
  }
  fcntl(fd, F_SETLEASE, F_UNLCK);
  return Writers::kNone;
}

}  // namespace prewal::tools
