#include "env/core/os/ext4_journal.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "env/core/os/io.h"

namespace prewal::core {
namespace {

// It has a folder for each mounted device, such as "sda1".
constexpr char kExt4Folder[] = "/sys/fs/ext4/";

bool HasJournal(const std::string& device_name) {
  // A process id, or "<none>".
  return ReadNumber(kExt4Folder + device_name + "/journal_task").has_value();
}

}  // namespace

bool Ext4HasJournal(dev_t device) {
  const std::string folder =
      Resolved("/sys/dev/block/" + std::to_string(major(device)) + ":" +
               std::to_string(minor(device)));
  return HasJournal(folder.substr(folder.rfind('/') + 1));
}

bool EveryExt4HasJournal() {
  std::vector<std::string> names;
  if (Errno error = ListDirectory(kExt4Folder, &names)) {
    // A kernel without ext4 has no such folder.
    return error == ENOENT && access("/sys/fs", F_OK) == 0;
  }
  // Without this one, the folder is a container's mask.
  const auto features = std::find(names.begin(), names.end(), "features");
  if (features == names.end()) return false;
  names.erase(features);
  return std::all_of(names.begin(), names.end(), HasJournal);
}

}  // namespace prewal::core
