#include "env/core/os/ext4_journal.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "env/core/os/io.h"
#include "env/core/os/words.h"

namespace prewal::core {
namespace {

// It has a folder for each mounted device, such as "sda1".
constexpr char kExt4Folder[] = "/sys/fs/ext4/";

Ext4Journal JournalOf(std::string device_name) {
  std::replace(device_name.begin(), device_name.end(), '/', '!');
  // An internal journal is inode 8. An external one has its own device's name.
  if (access(("/proc/fs/jbd2/" + device_name + "-8").c_str(), F_OK) == 0) {
    return Ext4Journal::kInternal;
  }
  const std::string task = kExt4Folder + device_name + "/journal_task";
  // It holds a process id, or "<none>".
  return access(task.c_str(), R_OK) == 0 && !ReadNumber(task)
             ? Ext4Journal::kNone
             : Ext4Journal::kExternalOrUnknown;
}

}  // namespace

Ext4Journal Ext4JournalOn(dev_t device) {
  std::istringstream table(TextOf("/proc/partitions"));
  for (std::string line; std::getline(table, line);) {
    unsigned high = 0;
    unsigned low = 0;
    std::string blocks, name;
    if (WordsOf(line) >> high >> low >> blocks >> name &&
        makedev(high, low) == device) {
      return JournalOf(name);
    }
  }
  return Ext4Journal::kExternalOrUnknown;
}

Ext4Journal WorstExt4Journal() {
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

}  // namespace prewal::core
