#include "tests/power_cut/spare_witness.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "env/core/os/units.h"

namespace prewal::test {
namespace {

constexpr char kOwnDescriptors[] = "/proc/self/fd";

// It is blank if the file is gone. The preload would hide the padding.
struct statx RealStatusOf(const std::string& path) {
  struct statx status {};
  syscall(SYS_statx, AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS | STATX_BTIME,
          &status);
  return status;
}

uint64_t BirthNanos(const struct statx& status) {
  return status.stx_btime.tv_sec * core::kSecondNanos +
         status.stx_btime.tv_nsec;
}

bool HasUnwrittenExtent(int fd) {
  constexpr size_t kMaxExtents = 64;
  alignas(fiemap) char
      bytes[sizeof(fiemap) + kMaxExtents * sizeof(fiemap_extent)] = {};
  auto* const map = reinterpret_cast<fiemap*>(bytes);
  map->fm_length = FIEMAP_MAX_OFFSET;
  map->fm_extent_count = kMaxExtents;
  if (ioctl(fd, FS_IOC_FIEMAP, map) != 0) return false;
  for (size_t i = 0; i < map->fm_mapped_extents; ++i) {
    if ((map->fm_extents[i].fe_flags & FIEMAP_EXTENT_UNWRITTEN) != 0) {
      return true;
    }
  }
  return false;
}

std::filesystem::path TargetOf(const std::filesystem::path& link) {
  std::error_code is_closed;
  return std::filesystem::read_symlink(link, is_closed);
}

}  // namespace

void SpareWitness::NoteSwitch() {
  for (const std::filesystem::path& link :
       std::filesystem::directory_iterator(kOwnDescriptors)) {
    // Linux calls an unnamed file "#INODE (deleted)".
    if (TargetOf(link).filename().string().rfind('#', 0) != 0) continue;
    const struct statx status = RealStatusOf(link);
    if (status.stx_nlink != 0 || status.stx_size == 0) continue;
    inode_ = status.stx_ino;
    birth_nanos_ = BirthNanos(status);
    size_bytes_ = status.stx_size;
    was_half_ready_ = HasUnwrittenExtent(std::stoi(link.filename()));
  }
}

bool SpareWitness::Recognizes(const std::string& path) const {
  const struct statx status = RealStatusOf(path);
  return inode_ != 0 && status.stx_ino == inode_ &&
         BirthNanos(status) == birth_nanos_;
}

SpareWitness::Visit SpareWitness::LookAtWal() const {
  for (const std::filesystem::path& link :
       std::filesystem::directory_iterator(kOwnDescriptors)) {
    if (TargetOf(link).extension() != ".log" || inode_ == 0) continue;
    if (Recognizes(link)) return Visit::kLater;
    if (RealStatusOf(link).stx_size == 0) return Visit::kWhileEmpty;
  }
  return Visit::kNone;
}

}  // namespace prewal::test
