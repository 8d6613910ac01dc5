#include "env/preload/databases.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "env/core/format/log_format.h"
#include "env/core/os/paths.h"
#include "env/core/report/directory.h"
#include "env/preload/locks.h"
#include "env/preload/paths.h"

namespace prewal::preload {
namespace {

using Names = std::vector<std::string>;

Names NamesIn(const std::string& directory, std::string_view prefix = "") {
  Names names;
  static_cast<void>(core::ListDirectory(directory, &names));
  names.erase(std::remove_if(names.begin(), names.end(),
                             [&](const std::string& name) {
                               return name.rfind(prefix, 0) != 0;
                             }),
              names.end());
  return names;
}

// The directories whose LOCK this process has open, each with a last slash.
Names LockedDatabases() {
  Names databases;
  for (const std::string& fd : NamesIn("/proc/self/fd")) {
    PathBuffer buffer;
    const std::string path = PathOf(std::stoi(fd), &buffer);
    if (path == core::ParentOf(path) + "LOCK") {
      databases.push_back(core::ParentOf(path));
    }
  }
  return databases;
}

}  // namespace

bool HasLockBeside(const std::string& path) {
  return access((core::ParentOf(path) + "LOCK").c_str(), F_OK) == 0;
}

bool LiesInDatabase(const std::string& path) {
  return access((core::ParentOf(path) + "CURRENT").c_str(), F_OK) == 0 &&
         HasLockBeside(path);
}

bool LiesInWalDir(const std::string& path) {
  const std::string directory = core::Resolved(core::ParentOf(path));
  for (const std::string& database : LockedDatabases()) {
    const std::string name = core::NewestOptionsFile(NamesIn(database));
    const std::string wal_dir = core::WalDirIn(core::TextOf(database + name));
    if (!wal_dir.empty() && core::Resolved(wal_dir) == directory) return true;
  }
  return false;
}

Owner OwnerOfWal(const std::string& path) {
  struct stat lock {};
  const bool has_lock =
      stat((core::ParentOf(path) + "LOCK").c_str(), &lock) == 0;
  const std::optional<OwnUse> use = OwnUseOf(core::IdOf(lock));
  if (!use) return Owner::kUnknown;
  if (!has_lock) {
    return LockedDatabases().empty() ? Owner::kNobody : Owner::kThisProcess;
  }
  if (use->locks) return Owner::kThisProcess;
  if (IsLockedByAnyone(core::IdOf(lock))) return Owner::kAnotherProcess;
  // Not every kernel lists locks in /proc, and a daemon loses its lock when the
  // process that took it ends.
  return use->writes || LiesInWalDir(path) ? Owner::kThisProcess
                                           : Owner::kNobody;
}

// A checkpoint or a backup has no LOCK, and gets its MANIFEST before its WALs.
// A wal_dir has neither, but its writer holds a LOCK elsewhere.
bool MayBeACopy(const std::string& path) {
  if (HasLockBeside(path) || core::Directory::Containing(path)->is_open()) {
    return false;
  }
  return !NamesIn(core::ParentOf(path), "MANIFEST-").empty() ||
         LockedDatabases().empty();
}

}  // namespace prewal::preload
