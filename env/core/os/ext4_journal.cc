#include "env/core/os/ext4_journal.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "env/core/os/io.h"
#include "env/core/os/paths.h"
#include "env/core/os/words.h"

namespace prewal::core {
namespace {

// Both have a folder for each mounted device, such as "sda1".
constexpr char kExt4Folder[] = "/sys/fs/ext4/";
constexpr char kExt4ProcFolder[] = "/proc/fs/ext4/";

Ext4Journal JournalOf(const std::string& device_name) {
  // An internal journal is inode 8. An external one has its own device's name.
  if (access(("/proc/fs/jbd2/" + device_name + "-8").c_str(), F_OK) == 0) {
    return Ext4Journal::kInternal;
  }
  // It holds a process id, or "<none>".
  return TextOf(kExt4Folder + device_name + "/journal_task") == "<none>\n"
             ? Ext4Journal::kNone
             : Ext4Journal::kExternalOrUnknown;
}

// Empty if it is unknown.
std::string NameOfDevice(dev_t device) {
  std::istringstream table(TextOf("/proc/partitions"));
  for (std::string line; std::getline(table, line);) {
    unsigned high = 0;
    unsigned low = 0;
    std::string blocks, name;
    if (WordsOf(line) >> high >> low >> blocks >> name &&
        makedev(high, low) == device) {
      std::replace(name.begin(), name.end(), '/', '!');
      return name;
    }
  }
  return "";
}

bool HasDaxFlag(int fd) {
  constexpr int kDaxFlag = 0x02000000;  // Older headers lack FS_DAX_FL.
  int flags = 0;
  return ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0 && (flags & kDaxFlag) != 0;
}

std::string MountOptionsOf(const std::string& device_name) {
  return TextOf(kExt4ProcFolder + device_name + "/options");
}

bool Has(const std::string& options, const std::string& option) {
  return options.find("\n" + option + "\n") != std::string::npos;
}

// Whether a write converts preallocated blocks before their data is written.
// Only then does ext4 convert their neighbours too.
bool ConvertsExtentsEarly(const std::string& options) {
  return !options.empty() &&
         (!Has(options, "delalloc") || !Has(options, "dioread_nolock") ||
          Has(options, "dax") || Has(options, "dax=always"));
}

// Only root can read the feature itself. With it, a sync that needs the journal
// counts as a fast commit or as an ineligible one.
bool HasTriedFastCommit(const std::string& device_name) {
  std::string title, label;
  uint64_t fast = 0;
  uint64_t ineligible = 0;
  WordsOf(TextOf(kExt4ProcFolder + device_name + "/fc_info")) >> title >>
      title >> fast >> label >> ineligible;
  return fast + ineligible > 0;
}

// Makes the file system of `fd`, a file or a directory, commit for a sync.
Errno SyncNewFileBeside(int fd) {
  const std::string path = TargetOfLink(ProcFdPath(fd));
  if (path.empty()) return ENOENT;
  ScopedFd file;
  Errno error = file.Open(ProcFdPath(fd), O_TMPFILE | O_WRONLY, 0600);
  if (error == ENOTDIR) {
    error = file.Open(ParentOf(path), O_TMPFILE | O_WRONLY, 0600);
  }
  return error != 0 ? error : SyncFile(file.get(), SyncKind::kDataAndMetadata);
}

Ext4Journal WorstJournal() {
  std::vector<std::string> names;
  const Errno error = ListDirectory(kExt4Folder, &names);
  Ext4Journal worst = Ext4Journal::kInternal;
  // A kernel without ext4 has no such folder.
  if (error == ENOENT && access("/sys/fs", F_OK) == 0) return worst;
  // Without this one, the folder is a container's mask.
  const auto features = std::find(names.begin(), names.end(), "features");
  if (error != 0 || features == names.end()) {
    return Ext4Journal::kExternalOrUnknown;
  }
  names.erase(features);
  for (const std::string& name : names) {
    worst = std::max(worst, JournalOf(name));
  }
  return worst;
}

bool MayLoseOverwrites(int fd, std::vector<std::string> names) {
  const bool is_dax = HasDaxFlag(fd);
  const auto is_safe = [&](const std::string& name) {
    return (!is_dax && !ConvertsExtentsEarly(MountOptionsOf(name))) ||
           JournalOf(name) == Ext4Journal::kNone;
  };
  names.erase(std::remove_if(names.begin(), names.end(), is_safe), names.end());
  const auto any_has_tried = [&] {
    return std::any_of(names.begin(), names.end(), HasTriedFastCommit);
  };
  // Nothing may have been synced since the mount.
  return !names.empty() &&
         (any_has_tried() || SyncNewFileBeside(fd) != 0 || any_has_tried());
}

}  // namespace

Ext4Traits Ext4TraitsOf(int fd) {
  struct stat status {};
  const std::string name =
      StatOf(fd, &status) == 0 ? NameOfDevice(status.st_dev) : "";
  const Ext4Journal journal =
      name.empty() ? Ext4Journal::kExternalOrUnknown : JournalOf(name);
  const bool may_lose_overwrites = MayLoseOverwrites(fd, {name});
  return {journal,
          journal == Ext4Journal::kInternal &&
              Has(MountOptionsOf(name), "data=ordered") &&
              !HasTriedFastCommit(name),
          may_lose_overwrites};
}

Ext4Traits WorstExt4Traits(int fd) {
  std::vector<std::string> names;
  return {WorstJournal(), false,
          ListDirectory(kExt4ProcFolder, &names) == 0 &&
              MayLoseOverwrites(fd, names)};
}

}  // namespace prewal::core
