#include "tools/measure/machine.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <fstream>
#include <iterator>
#include <vector>

#include "tools/common/failure.h"

namespace prewal::bench {
namespace {

// btrfs gives its files a device number of its own; its mount names the disk.
dev_t MountedDevice(dev_t file_device) {
  dev_t device = file_device;
  FILE* mounts = setmntent("/proc/self/mounts", "r");
  if (mounts == nullptr) return device;
  while (const mntent* mount = getmntent(mounts)) {
    struct stat source {};
    struct stat target {};
    if (stat(mount->mnt_fsname, &source) == 0 && S_ISBLK(source.st_mode) &&
        stat(mount->mnt_dir, &target) == 0 && target.st_dev == file_device) {
      device = source.st_rdev;
    }
  }
  endmntent(mounts);
  return device;
}

}  // namespace

Device::Device(const std::string& directory) {
  struct stat status {};
  if (stat(directory.c_str(), &status) != 0) return;
  const dev_t device = MountedDevice(status.st_dev);
  stat_path_ = "/sys/dev/block/" + std::to_string(major(device)) + ":" +
               std::to_string(minor(device)) + "/stat";
}

Device::Counters Device::Read() const {
  constexpr size_t kSectorsWritten = 6;
  constexpr size_t kFlushes = 15;  // Since Linux 5.5.
  std::ifstream file(stat_path_);
  std::vector<double> fields(std::istream_iterator<double>(file), {});
  fields.resize(kFlushes + 1);
  return {512 * fields[kSectorsWritten], fields[kFlushes]};
}

core::Volume VolumeOf(const std::string& directory) {
  core::ScopedFd file;
  tools::Check(file.Open(directory, O_RDONLY), "open", directory);
  return core::IdentifyVolume(file.get());
}

std::string ProcessorName() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.rfind("model name", 0) == 0)
      return line.substr(line.find(": ") + 2);
  }
  return "";
}

std::string KernelVersion() {
  utsname names{};
  uname(&names);
  return std::string(names.sysname) + " " + names.release + " " + names.machine;
}

}  // namespace prewal::bench
