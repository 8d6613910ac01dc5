#include "tests/power_cut/real_volume.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>
#include <vector>

#include "env/core/os/units.h"
#include "tests/power_cut/mount_namespace.h"
#include "tests/power_cut/system_call.h"
#include "tests/support/files.h"

namespace prewal::test {
namespace {

constexpr uint64_t kDiskBytes = 320 * core::kMiB;  // mkfs.xfs wants 300 MiB.

std::string DriverOf(const std::string& type) {
  return type == "ext4_no_journal" ? "ext4" : type;
}

// Returns its exit code.
int RunTool(const std::vector<std::string>& command, std::string* output) {
  return Subprocess(command, {"PATH=/usr/sbin:/sbin:/usr/bin"}).Wait(output);
}

// As at boot. Without a journal, nothing else makes the metadata consistent.
std::string Repair(const std::string& device) {
  constexpr int kCorrected = 1;
  std::string output;
  if (RunTool({"e2fsck", "-f", "-y", device}, &output) > kCorrected) {
    throw std::runtime_error("e2fsck failed: " + output);
  }
  return output;
}

void Format(const std::string& type, const std::string& device) {
  std::vector<std::string> command = {"mkfs." + DriverOf(type), "-q"};
  if (DriverOf(type) == "ext4") {
    // A checksummed superblock spans two sectors, and would not survive a tear.
    command.insert(command.end(),
                   {"-b", "4096", "-m", "0", "-O", "^metadata_csum", "-E",
                    "nodiscard,lazy_itable_init=0"});
    if (type == "ext4") {
      command.insert(
          command.end(),
          {"-J", "size=" + std::to_string(kJournalBytes / core::kMiB) +
                     ",location=" +
                     std::to_string(kJournalOffset / core::kMiB) + "M"});
    } else {
      // With few inodes it is repaired quickly.
      command.insert(command.end(), {"-O", "^has_journal", "-N", "1024"});
    }
  } else if (type == "xfs") {
    command.emplace_back("-K");
  } else {
    throw std::runtime_error("expected ext4 or xfs, not " + type);
  }
  command.push_back(device);
  std::string output;
  if (RunTool(command, &output) != 0) {
    throw std::runtime_error(command[0] + " failed: " + output);
  }
}

// Empty if there is no such file. Not by stat, which XFS refuses once it has
// lost its disk.
std::string MountIdOf(const std::string& path) {
  core::ScopedFd fd;
  if (fd.Open(path, O_PATH | O_NOFOLLOW) != 0) return "";
  std::ifstream details("/proc/self/fdinfo/" + std::to_string(fd.get()));
  for (std::string line; std::getline(details, line);) {
    if (line.rfind("mnt_id:", 0) == 0) return line;
  }
  return "";
}

}  // namespace

RealVolume::RealVolume(std::string type)
    : type_(std::move(type)), path_(NewMountPoint()), disk_(kDiskBytes) {
  Format(type_, disk_.path());
  Mount();
}

RealVolume::~RealVolume() {
  if (Owns(path_)) umount2(path_.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
}

bool RealVolume::Owns(const std::string& target) const {
  return !mount_id_.empty() && MountIdOf(target) == mount_id_;
}

void RealVolume::RequireOwn(const std::string& target) const {
  if (!Owns(target)) {
    throw std::invalid_argument(target + " is not on this test's own mount");
  }
}

void RealVolume::Mount() {
  Must(mount(disk_.path().c_str(), path_.c_str(), DriverOf(type_).c_str(), 0,
             nullptr),
       "mount");
  mount_id_ = MountIdOf(path_);
}

void RealVolume::Sync() {
  core::ScopedFd root;
  Must(root.Open(path_, O_RDONLY) == 0 ? syncfs(root.get()) : -1, "syncfs");
}

bool RealVolume::PowerCycle(uint64_t seed) {
  RequireOwn(path_);
  if (const OpenFiles files = OpenFilesAt(path_); !files.empty()) {
    throw std::logic_error(files.begin()->second + " is still open");
  }
  const bool has_failed = disk_.CutPower();
  Must(umount2(path_.c_str(), UMOUNT_NOFOLLOW), "umount");
  mount_id_.clear();
  disk_.RestorePower(seed);
  if (!has_journal()) repairs_ = Repair(disk_.path());
  Mount();
  // What e2fsck finds would in time fill the disk. It makes the folder anew.
  if (!has_journal() && std::filesystem::exists(path_ + "/lost+found")) {
    Remove(path_ + "/lost+found");
  }
  return has_failed;
}

bool RealVolume::HasDiscardedExtentsOf(const std::string& path) const {
  struct stat status {};
  Must(stat(path.c_str(), &status), "stat");
  const auto has_said = [&](const char* complaint) {
    return repairs_.find("Inode " + std::to_string(status.st_ino) +
                         complaint) != std::string::npos;
  };
  return has_said(", end of extent exceeds allowed value") ||
         has_said(" has an invalid extent node");
}

std::string RealVolume::LeaveFree(const std::string& directory,
                                  uint64_t free_bytes) {
  RequireOwn(directory + "/.");
  std::string ballast = directory + "/ballast";
  const uint64_t available_bytes = std::filesystem::space(directory).available;
  core::ScopedFd file;
  Must(file.Open(ballast, O_WRONLY | O_CREAT | O_EXCL, 0600) == 0
           ? fallocate(file.get(), 0, 0, available_bytes - free_bytes)
           : -1,
       "filling the disk");
  Sync();
  return ballast;
}

void RealVolume::Remove(const std::string& target) {
  RequireOwn(target);
  std::filesystem::remove_all(target);
  Sync();
}

void RequireRealDisks() {
  const std::string obstacle = WhyNoRealDisks();
  if (obstacle.empty()) return;
  if (std::getenv("CI") != nullptr) FAIL() << obstacle;
  GTEST_SKIP() << obstacle;
}

}  // namespace prewal::test
