#ifndef PREWAL_TOOLS_COMMON_IN_USE_H_
#define PREWAL_TOOLS_COMMON_IN_USE_H_

#include <sys/types.h>

#include <optional>
#include <string>

#include "env/core/os/io.h"

// The signs of a running database.

namespace prewal::tools {

// A process's id is 0 if it is unknown or outside our PID namespace.
std::string ProcessName(pid_t pid);

// The LOCK file of a database. It is never created: a separate wal_dir has
// none, and one that root made would lock the database's user out.
class DatabaseLock {
 public:
  enum class Intent { kLook, kTake };

  // Throws Failure if the file exists but cannot be opened for `intent`.
  DatabaseLock(const std::string& directory, Intent intent);

  bool exists() const { return file_.get() >= 0; }

  // The process that holds the lock, if another does.
  std::optional<pid_t> Holder() const;

  // Holds the lock for as long as the object lives, or returns who does.
  [[nodiscard]] std::optional<pid_t> Take() const;

 private:
  std::string path_;
  core::ScopedFd file_;
};

enum class Writers { kNone, kSome, kUnknown };

// Whether anyone on this kernel has the file, open read-only as `fd`, open for
// writing. Only its owner and root can tell, and only where leases work.
Writers FindWriters(int fd);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_IN_USE_H_
