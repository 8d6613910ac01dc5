#include "tools/in_use.h"

#include <fcntl.h>
#include <sys/statfs.h>

#include "env/core/os/lease.h"
#include "tools/failure.h"

namespace prewal::tools {
namespace {

// The lock that the engines take.
struct flock WholeFileLock() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

// These refuse a lease with EAGAIN also when nobody has the file open.
bool LeasesNeedAServer(int fd) {
  constexpr uint32_t kNfs = 0x6969;
  constexpr uint32_t kCifs = 0xFF534D42;
  constexpr uint32_t kSmb2 = 0xFE534D42;
  struct statfs volume {};
  if (fstatfs(fd, &volume) != 0) return false;
  const auto magic = static_cast<uint32_t>(volume.f_type);
  return magic == kNfs || magic == kCifs || magic == kSmb2;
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
  // A writer that opens the file just now must not kill us with SIGIO.
  if (LeasesNeedAServer(fd) || fcntl(fd, F_SETSIG, core::kLeaseSignal) != 0) {
    return Writers::kUnknown;
  }
  if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0) {
    return errno == EAGAIN ? Writers::kSome : Writers::kUnknown;
  }
  core::ReleaseLease(fd);
  return Writers::kNone;
}

}  // namespace prewal::tools
