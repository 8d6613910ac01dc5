#include "env/core/policy/space.h"

#include <map>
#include <utility>

#include "env/core/os/io.h"
#include "env/core/os/process.h"
#include "env/core/os/units.h"

namespace prewal::core {
namespace {

constexpr uint64_t kFreeBytesPerClaimedByte = 8;

// Twice the largest window, so that padding is gone well before the disk is
// full.
constexpr uint64_t kMinFreeBytes = 16 * kMiB;

std::atomic<uint64_t>& ClaimedOn(dev_t device) {
  const MutexLock lock(&table_mutex);
  static auto* const claims = new std::map<dev_t, std::atomic<uint64_t>>;
  return (*claims)[device];
}

uint64_t FreeBytes(int fd) {
  struct statfs status {};
  if (StatVolume(fd, &status) != 0) return 0;
  const bool is_unlimited = status.f_blocks == 0;  // ramfs
  return is_unlimited ? kNever : status.f_bavail * status.f_frsize;
}

}  // namespace

bool HasFreeRoom(int fd, uint64_t bytes) {
  return FreeBytes(fd) >= bytes + kMinFreeBytes;
}

SpaceClaim::SpaceClaim(dev_t device) : volume_bytes_(ClaimedOn(device)) {}

Reason SpaceClaim::TrySet(int fd, uint64_t bytes) {
  const uint64_t free_bytes = FreeBytes(fd);
  // Claiming first keeps two WALs from taking the same room.
  const uint64_t old_bytes = bytes_;
  Set(bytes);
  if (free_bytes >= kMinFreeBytes &&
      volume_bytes_ <= free_bytes / kFreeBytesPerClaimedByte) {
    return Reason::kNone;
  }
  Set(old_bytes);
  return Reason::kLowSpace;
}

void SpaceClaim::Set(uint64_t bytes) {
  if (bytes != bytes_) volume_bytes_ += bytes - std::exchange(bytes_, bytes);
}

}  // namespace prewal::core
