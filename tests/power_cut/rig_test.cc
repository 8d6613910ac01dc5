// The disk and the mount that the crash tests rely on.

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "tests/power_cut/disk_image.h"
#include "tests/power_cut/real_volume.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

core::Errno WriteAndSync(const std::string& path, const std::string& bytes) {
  WriteFile(path, bytes);
  core::ScopedFd fd;
  if (const core::Errno error = fd.Open(path, O_RDONLY)) return error;
  return core::SyncFile(fd.get(), core::SyncKind::kDataAndMetadata);
}

TEST(DiskImageTest, EachSectorKeepsAnyVersionSinceTheFlush) {
  std::set<std::string> outcomes;
  for (uint64_t seed = 0; seed < 500; ++seed) {
    DiskImage image(1024);
    image.Write(0, std::string(1024, 'a'));
    image.Flush();
    image.Write(0, std::string(1024, 'b'));
    image.Write(512, std::string(512, 'c'));
    image.LoseCache(seed);
    outcomes.insert({image.bytes()[0], image.bytes()[512]});
  }
  EXPECT_EQ(outcomes,
            (std::set<std::string>{"aa", "ab", "ac", "ba", "bb", "bc"}));
}

TEST(LoopDiskTest, FlushesFailOnlyAfterAFailedWriteToTheJournal) {
  RequireRealDisks();
  if (IsSkipped() || HasFatalFailure()) return;
  for (const uint64_t offset : {uint64_t{0}, kJournalOffset}) {
    LoopDisk disk(kJournalOffset + kJournalBytes);
    core::ScopedFd device;
    ASSERT_EQ(device.Open(disk.path(), O_RDWR), 0);
    disk.Plan({0, 1, 1});
    ASSERT_EQ(pwrite(device.get(), "x", 1, offset), 1);
    EXPECT_EQ(core::SyncFile(device.get(), core::SyncKind::kData), EIO);
    EXPECT_EQ(core::SyncFile(device.get(), core::SyncKind::kData),
              offset == kJournalOffset ? EIO : 0);
  }
}

// To mkfs the location is only a goal.
TEST(LoopDiskTest, Ext4HasItsJournalWhereTheDiskExpectsIt) {
  RequireRealDisks();
  if (IsSkipped() || HasFatalFailure()) return;
  constexpr uint64_t kBlockBytes = 4096;
  std::string expected;
  for (uint64_t offset = 0; offset < kJournalBytes; offset += kBlockBytes) {
    expected += std::to_string((kJournalOffset + offset) / kBlockBytes) + " ";
  }
  RealVolume volume("ext4");
  std::string blocks;
  ASSERT_EQ(
      Subprocess({"/sbin/debugfs", "-R", "blocks <8>", volume.disk().path()})
          .Wait(&blocks),
      0);
  EXPECT_NE(blocks.find("\n" + expected + "\n"), std::string::npos) << blocks;
}

using RigTest = RealVolumeTest;
PREWAL_ON_EACH_FILE_SYSTEM(RigTest);

TEST_P(RigTest, CutKeepsOnlyWhatWasSynced) {
  RealVolume volume(GetParam());
  const std::string path = volume.path() + "/file";
  ASSERT_EQ(WriteAndSync(path, "synced"), 0);
  std::ofstream(path, std::ios::in) << "cached";
  ASSERT_EQ(ReadFile(path), "cached");
  EXPECT_FALSE(volume.PowerCycle(1));
  EXPECT_EQ(ReadFile(path), "synced");
}

TEST_P(RigTest, PlannedFaultsReachTheCaller) {
  RealVolume volume(GetParam());
  for (const FaultPlan& plan : {FaultPlan{1, 0, 0}, FaultPlan{0, 1, 100}}) {
    volume.disk().Plan(plan);
    EXPECT_NE(WriteAndSync(volume.path() + "/file", "bytes"), 0);
    EXPECT_TRUE(volume.PowerCycle(1));
  }
}

TEST_P(RigTest, RefusesAnyTargetButItsOwnMount) {
  RealVolume volume(GetParam());
  const RealVolume other(GetParam());
  const std::string file = other.path() + "/file";
  const std::string link = volume.path() + "/link";
  WriteFile(file, "kept");
  std::filesystem::create_directory_symlink(other.path(), link);
  EXPECT_THROW(volume.Remove(file), std::invalid_argument);
  EXPECT_THROW(volume.Remove(link + "/file"), std::invalid_argument);
  EXPECT_THROW(volume.LeaveFree(other.path(), 0), std::invalid_argument);
  EXPECT_THROW(volume.LeaveFree(link, 0), std::invalid_argument);

  ASSERT_EQ(mount(other.path().c_str(), volume.path().c_str(), nullptr, MS_BIND,
                  nullptr),
            0);
  EXPECT_THROW(volume.PowerCycle(1), std::invalid_argument);
  ASSERT_EQ(umount(volume.path().c_str()), 0);
  EXPECT_EQ(ReadFile(file), "kept");
}

}  // namespace
}  // namespace prewal::test
