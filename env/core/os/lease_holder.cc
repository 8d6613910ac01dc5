#include "env/core/os/lease_holder.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <vector>

#include "env/core/os/io.h"
#include "env/core/os/words.h"

namespace prewal::core {
namespace {

// Reads "MAJOR:MINOR".
dev_t ReadDevice(std::istream& words) {
  unsigned major_number = 0;
  unsigned minor_number = 0;
  char colon = 0;
  words >> major_number >> colon >> minor_number;
  return makedev(major_number, minor_number);
}

std::optional<uint64_t> DescriptorField(int fd, const std::string& label) {
  std::istringstream info =
      WordsOf(TextOf("/proc/self/fdinfo/" + std::to_string(fd)));
  for (std::string word; info >> word;) {
    if (uint64_t value = 0; word == label && info >> value) return value;
  }
  return std::nullopt;
}

std::optional<dev_t> MountDevice(std::optional<uint64_t> mount_id) {
  std::istringstream mounts(TextOf("/proc/self/mountinfo"));
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream words = WordsOf(line);
    uint64_t id = 0;
    uint64_t parent_id = 0;
    if (words >> id >> parent_id && id == mount_id) return ReadDevice(words);
  }
  return std::nullopt;
}

// /proc/locks names the superblock's device, as the mount table does. On btrfs
// and overlayfs, stat reports that of a subvolume or a layer instead.
FileId IdInLockTable(int fd, const struct stat& status) {
  return {MountDevice(DescriptorField(fd, "mnt_id:")).value_or(status.st_dev),
          DescriptorField(fd, "ino:").value_or(status.st_ino)};
}

struct Lock {
  pid_t holder;
  bool is_write_lease;
  bool has_waiter = false;
};

std::vector<Lock> LocksOn(int fd) {
  std::vector<Lock> found;
  struct stat status {};
  if (StatOf(fd, &status) != 0) return found;
  const FileId wanted = IdInLockTable(fd, status);

  // "1: LEASE  ACTIVE    WRITE 4711 fe:00:1234 0 EOF". A waiter's line has "->"
  // for its kind, and a lease that is breaking shows what it will become.
  std::istringstream locks(TextOf("/proc/locks"));
  std::string found_ordinal;
  for (std::string line; std::getline(locks, line);) {
    std::istringstream words = WordsOf(line);
    std::string ordinal, kind, state, access;
    pid_t holder = 0;
    words >> ordinal >> kind;
    if (kind == "->" && ordinal == found_ordinal)
      found.back().has_waiter = true;
    words >> state >> access >> holder >> std::hex;
    FileId id(ReadDevice(words), 0);
    words.ignore() >> std::dec >> id.second;
    if (!words || id != wanted) continue;
    found_ordinal = ordinal;
    const bool is_read_lease = state == "ACTIVE" && access == "READ";
    found.push_back({holder, kind == "LEASE" && !is_read_lease});
  }
  return found;
}

std::vector<Lock> LocksOn(const std::string& path) {
  ScopedFd name_only;
  static_cast<void>(name_only.Open(path, O_PATH));
  return LocksOn(name_only.get());
}

}  // namespace

bool ShowsWaitingOpener(int fd) {
  const std::vector<Lock> locks = LocksOn(fd);
  return std::any_of(locks.begin(), locks.end(),
                     [](const Lock& lock) { return lock.has_waiter; });
}

std::optional<pid_t> FindLeaseHolder(const std::string& path) {
  for (const Lock& lock : LocksOn(path)) {
    if (lock.is_write_lease) return lock.holder;
  }
  return std::nullopt;
}

bool IsLockedByThisProcess(const std::string& path) {
  const std::vector<Lock> locks = LocksOn(path);
  return std::any_of(locks.begin(), locks.end(),
                     [](const Lock& lock) { return lock.holder == getpid(); });
}

}  // namespace prewal::core
