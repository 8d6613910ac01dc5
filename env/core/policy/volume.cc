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
bool SurelyFlushesOverwrites(Ext4Journal journal) {
  const LinuxRelease release = kernel().Release();
  return release >= LinuxRelease{6, 15} || journal == Ext4Journal::kInternal ||
         (release >= LinuxRelease{6, 5} && journal == Ext4Journal::kNone);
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
  volume.identified_nanos = kernel().NowNanos();
  const auto magic = static_cast<uint32_t>(status.f_type);
  volume.has_ordered_journal = magic == kXfsMagic;
  // An overlay, or a file system that will not say, may lie on any ext4.
  if (magic != kExt4Magic && magic != kOverlayMagic && magic != 0)
    return volume;
  const Ext4Traits ext4 =
      magic == kExt4Magic ? Ext4TraitsOf(fd) : WorstExt4Traits(fd);
  volume.needs_dense_files = ext4.journal != Ext4Journal::kInternal;
  if (!SurelyFlushesOverwrites(ext4.journal)) {
    volume.objection = Reason::kNoJournal;
  } else if (ext4.may_lose_overwrites) {
    volume.objection = Reason::kFastCommit;
  }
  volume.has_ordered_journal =
      ext4.commits_in_order && volume.objection == Reason::kNone;
  return volume;
}

}  // namespace prewal::core
