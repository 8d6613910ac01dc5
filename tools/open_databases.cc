#include "tools/open_databases.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <set>

#include "env/core/format/log_format.h"
#include "env/core/os/io.h"

namespace prewal::tools {
namespace {

// The mode of a descriptor's link shows how it was opened.
bool IsOpenForWriting(const std::string& link) {
  struct stat status {};
  return lstat(link.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) != 0;
}

// The directories in which the process at `proc` writes WALs.
std::set<std::string> WalDirectoriesOf(const std::string& proc) {
  constexpr size_t kShortestWalName = sizeof("000001.log") - 1;
  const std::string descriptors = proc + "/fd/";
  std::vector<std::string> numbers;
  static_cast<void>(core::ListDirectory(descriptors, &numbers));
  std::set<std::string> with_log, with_manifest, held_open;
  for (const std::string& number : numbers) {
    const std::string link = descriptors + number;
    const std::string target = LinkTarget(link);
    if (target.empty() || target[0] != '/') continue;
    const size_t slash = target.rfind('/');
    const std::string parent = target.substr(0, std::max<size_t>(slash, 1));
    const std::string name = target.substr(slash + 1);
    if (name.size() >= kShortestWalName && core::WalNumber(name)) {
      if (IsOpenForWriting(link)) with_log.insert(parent);
    } else if (name.rfind("MANIFEST-", 0) == 0) {
      if (IsOpenForWriting(link)) with_manifest.insert(parent);
    } else {
      held_open.insert(target);
    }
  }
  // Both engines keep their manifest open, and RocksDB a separate wal_dir too.
  std::set<std::string> found;
  for (const std::string& directory : with_log) {
    if (with_manifest.count(directory) > 0 ||
        (!with_manifest.empty() && held_open.count(directory) > 0)) {
      found.insert(directory);
    }
  }
  return found;
}

}  // namespace

std::string LinkTarget(const std::string& link) {
  char target[PATH_MAX];
  const ssize_t bytes = readlink(link.c_str(), target, sizeof(target));
  return bytes < 0 ? "" : std::string(target, bytes);
}

std::vector<OpenDatabase> FindOpenDatabases(pid_t pid) {
  const std::string proc = "/proc/" + std::to_string(pid);
  std::vector<OpenDatabase> databases;
  for (const std::string& shown : WalDirectoriesOf(proc)) {
    OpenDatabase database = {pid, shown, shown};
    // After a chroot, the kernel shows paths with that root in front.
    const std::string root = LinkTarget(proc + "/root");
    if (root.size() > 1 && (shown + "/").rfind(root + "/", 0) == 0) {
      database.directory = shown == root ? "/" : shown.substr(root.size());
    }
    if (LinkTarget(proc + "/ns/mnt") != LinkTarget("/proc/self/ns/mnt")) {
      database.path = proc + "/root" + database.directory;
    }
    databases.push_back(std::move(database));
  }
  return databases;
}

std::vector<OpenDatabase> FindOpenDatabases() {
  std::vector<std::string> names;
  static_cast<void>(core::ListDirectory("/proc", &names));
  std::set<pid_t> pids;
  for (const std::string& name : names) pids.insert(std::atoi(name.c_str()));
  pids.erase(0);
  std::vector<OpenDatabase> databases;
  for (const pid_t pid : pids) {
    for (OpenDatabase& database : FindOpenDatabases(pid)) {
      databases.push_back(std::move(database));
    }
  }
  return databases;
}

}  // namespace prewal::tools
