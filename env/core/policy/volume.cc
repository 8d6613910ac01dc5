#include "env/core/policy/volume.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "env/core/os/ext4_journal.h"
#include "env/core/os/io.h"
#include "env/core/os/kernel.h"

namespace prewal::core {
namespace {

constexpr uint32_t kExt4Magic = 0x0000ef53;
constexpr uint32_t kXfsMagic = 0x58465342;
constexpr uint32_t kOverlayMagic = 0x794c7630;

struct KnownVolume {
  uint32_t magic;
  Volume volume;
};

constexpr KnownVolume kKnownVolumes[] = {
    {kExt4Magic, {"ext4", Reason::kNone}},
    {kXfsMagic, {"xfs", Reason::kNone}},
    {0x9123683e, {"btrfs", Reason::kCopyOnWriteFs}},
    {0x2fc12fc1, {"zfs", Reason::kCopyOnWriteFs, true}},
    {0xca451a4e, {"bcachefs", Reason::kCopyOnWriteFs}},
    {0xf2f52010, {"f2fs", Reason::kCopyOnWriteFs}},
    {0x01021994, {"tmpfs", Reason::kMemoryFs}},
    {0x858458f6, {"ramfs", Reason::kMemoryFs}},
    {0x00006969, {"nfs", Reason::kNetworkFs}},
    {0xff534d42, {"cifs", Reason::kNetworkFs}},
    {0xfe534d42, {"smb", Reason::kNetworkFs}},
    {0x5346414f, {"afs", Reason::kNetworkFs}},
    {0x6b414653, {"afs", Reason::kNetworkFs}},
    {0x00c36400, {"ceph", Reason::kNetworkFs}},
    {0x01021997, {"9p", Reason::kNetworkFs}},
    {0x0bd00bd0, {"lustre", Reason::kNetworkFs}},
    {0x47504653, {"gpfs", Reason::kNetworkFs}},
    {0x01161970, {"gfs2", Reason::kNetworkFs}},
    {0x7461636f, {"ocfs2", Reason::kNetworkFs}},
    {0x65735546, {"fuse", Reason::kUnknownFs}},
};

// Overlayfs hides its upper layer's type, and in a container the layer's path
// is out of reach. Two traits show through: btrfs counts no inodes, and tmpfs
// and ZFS map no extents.
Volume IdentifyOverlay(int fd, const struct statfs& status) {
  if (status.f_files == 0) return {"overlayfs", Reason::kCopyOnWriteFs};
  fiemap extents{};
  extents.fm_length = 1;
  const bool maps_extents = ioctl(fd, FS_IOC_FIEMAP, &extents) == 0;
  return {"overlayfs", maps_extents ? Reason::kNone : Reason::kUnknownFs};
}

Volume Identify(int fd, const struct statfs& status) {
  const auto magic = static_cast<uint32_t>(status.f_type);
  if (magic == kOverlayMagic) return IdentifyOverlay(fd, status);
  for (const KnownVolume& known : kKnownVolumes) {
    if (known.magic == magic) return known.volume;
  }
  return {"unknown", Reason::kUnknownFs};
}

// Older kernels may acknowledge a commit into zeros from the disk's cache.
// Without a journal, ext4 flushed it only for a sync with an inode to write.
// With an external one, it left the flush to a journal commit that made none.
bool SurelyFlushesOverwrites(int fd, uint32_t magic) {
  const LinuxRelease release = kernel().Release();
  if (release >= LinuxRelease{6, 15}) return true;
  const Ext4Journal tolerable = release >= LinuxRelease{6, 5}
                                    ? Ext4Journal::kNone
                                    : Ext4Journal::kInternal;
  struct stat status {};
  if (magic == kExt4Magic) {
    return StatOf(fd, &status) == 0 &&
           Ext4JournalOn(status.st_dev) <= tolerable;
  }
  const bool may_be_ext4 = magic == kOverlayMagic || magic == 0;
  return !may_be_ext4 || WorstExt4Journal() <= tolerable;
}

bool MayLackJournal(int fd, uint32_t magic) {
  if (magic == kOverlayMagic)
    return WorstExt4Journal() != Ext4Journal::kInternal;
  struct stat status {};
  return magic == kExt4Magic && StatOf(fd, &status) == 0 &&
         Ext4JournalOn(status.st_dev) != Ext4Journal::kInternal;
}

// A fast commit logs a link apart from the file, which may still be an orphan.
// With data=writeback, freed blocks are used again before that is committed.
bool HasOrderedJournal(int fd, uint32_t magic, const Volume& volume) {
  if (volume.objection != Reason::kNone || volume.needs_dense_files)
    return false;
  struct stat status {};
  return magic == kXfsMagic ||
         (magic == kExt4Magic && StatOf(fd, &status) == 0 &&
          CommitsInOrder(status.st_dev));
}

bool MayForgetOverwrites(int fd, uint32_t magic) {
  if (magic == kOverlayMagic) {
    return FastCommitMayLoseOverwrites(fd, std::nullopt);
  }
  struct stat status {};
  return magic == kExt4Magic && StatOf(fd, &status) == 0 &&
         FastCommitMayLoseOverwrites(fd, status.st_dev);
}

}  // namespace

Volume IdentifyVolumeType(int fd) {
  struct statfs status {};
  if (StatVolume(fd, &status) != 0) status.f_type = 0;
  return Identify(fd, status);
}

Volume IdentifyVolume(int fd) {
  struct statfs status {};
  if (StatVolume(fd, &status) != 0) status.f_type = 0;
  Volume volume = Identify(fd, status);
  const auto magic = static_cast<uint32_t>(status.f_type);
  volume.needs_dense_files = MayLackJournal(fd, magic);
  if (!SurelyFlushesOverwrites(fd, magic)) {
    volume.objection = Reason::kNoJournal;
  } else if (MayForgetOverwrites(fd, magic)) {
    volume.objection = Reason::kFastCommit;
  }
  volume.identified_nanos = kernel().NowNanos();
  volume.has_ordered_journal = HasOrderedJournal(fd, magic, volume);
  return volume;
}

}  // namespace prewal::core
