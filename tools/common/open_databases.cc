#include "tools/common/open_databases.h"

#include <cstdlib>
#include <filesystem>

#include "env/core/os/io.h"
#include "env/core/os/names.h"
#include "env/core/os/paths.h"
#include "tools/common/wal_digits.h"

namespace prewal::tools {
namespace {

// The mode of a descriptor's link shows how it was opened.
bool IsOpenForWriting(const std::string& link) {
  struct stat status {};
  return lstat(link.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) != 0;
}

// A descriptor's target, taken apart. A file that a WAL has moved away from has
// the WAL's name here, and does not count as deleted.
struct HeldFile {
  explicit HeldFile(const std::filesystem::path& target)
      : parent(target.parent_path()), name(target.filename()) {
    const bool is_unlinked = core::RemoveSuffix(core::kDeletedSuffix, &name);
    was_deleted = !core::RemoveSuffix(core::DraftOf(""), &name) && is_unlinked;
  }

  std::string parent;
  std::string name;
  bool was_deleted;
};

// Turns a directory's path, as a link in that process's /proc/PID/fd shows it,
// into the process's own name for it and ours.
OpenDatabase Locate(pid_t pid, const std::string& shown) {
  OpenDatabase database = {pid, shown, shown};
  // After a chroot, the kernel shows paths with that root in front.
  const std::string root = core::TargetOfLink(ProcPath(pid, "root"));
  if (root.size() > 1 && (shown + "/").rfind(root + "/", 0) == 0) {
    database.directory = shown == root ? "/" : shown.substr(root.size());
  }
  if (core::TargetOfLink(ProcPath(pid, "ns/mnt")) !=
      core::TargetOfLink("/proc/self/ns/mnt")) {
    database.path = ProcPath(pid, "root") + database.directory;
  }
  return database;
}

bool IsReaderOf(const OpenDatabase& database, pid_t pid) {
  for (const auto& [link, target] : DescriptorTargets(pid)) {
    const HeldFile file(target);
    std::error_code ignored;
    if (database.wal_names.count(file.name) > 0 && !IsOpenForWriting(link) &&
        std::filesystem::equivalent(Locate(pid, file.parent).path,
                                    database.path, ignored)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string ProcPath(pid_t pid, const std::string& name) {
  return "/proc/" + std::to_string(pid) + "/" + name;
}

std::set<pid_t> VisibleProcesses() {
  std::vector<std::string> names;
  static_cast<void>(core::ListDirectory("/proc", &names));
  std::set<pid_t> pids;
  for (const std::string& name : names) pids.insert(std::atoi(name.c_str()));
  pids.erase(0);
  return pids;
}

std::map<std::string, std::string> DescriptorTargets(pid_t pid) {
  const std::string directory = ProcPath(pid, "fd/");
  std::vector<std::string> numbers;
  static_cast<void>(core::ListDirectory(directory, &numbers));
  std::map<std::string, std::string> targets;
  for (const std::string& number : numbers) {
    const std::string target = core::TargetOfLink(directory + number);
    if (!target.empty()) targets[directory + number] = target;
  }
  return targets;
}

std::vector<OpenDatabase> FindOpenDatabases(pid_t pid) {
  std::map<std::string, std::set<std::string>> wal_names;  // By directory.
  std::set<std::string> with_manifest, held_open;
  for (const auto& [link, target] : DescriptorTargets(pid)) {
    if (target[0] != '/') continue;
    const HeldFile file(target);
    if (IsPossibleWalName(file.name)) {
      if (!file.was_deleted && IsOpenForWriting(link)) {
        wal_names[file.parent].insert(file.name);
      }
    } else if (file.name.rfind("MANIFEST-", 0) == 0) {
      if (IsOpenForWriting(link)) with_manifest.insert(file.parent);
    } else {
      held_open.insert(target);
    }
  }
  // Both engines keep their manifest open, and RocksDB a separate wal_dir too.
  std::vector<OpenDatabase> databases;
  for (const auto& [directory, names] : wal_names) {
    if (with_manifest.count(directory) > 0 ||
        (!with_manifest.empty() && held_open.count(directory) > 0)) {
      databases.emplace_back(Locate(pid, directory)).wal_names = names;
    }
  }
  return databases;
}

std::vector<OpenDatabase> FindOpenDatabases() {
  std::vector<OpenDatabase> databases;
  for (const pid_t pid : VisibleProcesses()) {
    for (OpenDatabase& database : FindOpenDatabases(pid)) {
      databases.push_back(std::move(database));
    }
  }
  return databases;
}

std::vector<pid_t> FindReaders(const OpenDatabase& database) {
  std::vector<pid_t> readers;
  for (const pid_t pid : VisibleProcesses()) {
    if (pid != database.pid && IsReaderOf(database, pid)) {
      readers.push_back(pid);
    }
  }
  return readers;
}

}  // namespace prewal::tools
