// Before Linux 6.5, ext4 without a journal does not flush an overwrite.

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include "tests/power_cut/real_volume.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

TEST(KernelTest, KnowsItsRelease) {
  utsname names{};
  ASSERT_EQ(uname(&names), 0);
  const auto [major, minor] = core::Kernel().Release();
  const std::string text = std::to_string(major) + "." + std::to_string(minor);
  EXPECT_EQ(std::string(names.release, text.size()), text);
}

class JournalTest : public CoreTest {
 protected:
  void SetUp() override {
    RequireRealDisks();
    kernel_.file_system_magic = 0;
    kernel_.is_linux_6_1 = true;
  }

  // Empty if a WAL there is pre-sized.
  static std::string ReasonOn(const RealVolume& volume,
                              const std::string& mode = "zeros") {
    TestWal wal(volume.path() + "/1.log", "mode=" + mode);
    wal.Commit(40);
    EXPECT_EQ(wal.HasTail(), wal.Stats().presizing);
    return wal.Stats().reason;
  }
};

TEST_F(JournalTest, NoModePresizesWithoutOneOnAnOldKernel) {
  const RealVolume bare("ext4_no_journal");
  for (const char* mode : {"auto", "zeros", "fallocate", "sparse"}) {
    EXPECT_EQ(ReasonOn(bare, mode), "no_journal");
  }
  EXPECT_EQ(ReasonOn(RealVolume("ext4")), "");
  EXPECT_EQ(ReasonOn(RealVolume("xfs")), "");
  kernel_.is_linux_6_1 = false;
  EXPECT_EQ(ReasonOn(bare), "");
}

TEST_F(JournalTest, OverlayMayLieOnAnyExt4) {
  const RealVolume bare("ext4_no_journal");
  const RealVolume journaled("ext4");
  kernel_.file_system_magic = OVERLAYFS_SUPER_MAGIC;
  EXPECT_EQ(ReasonOn(journaled), "no_journal");

  // In the test's own mount namespace, sysfs now lists no file system.
  ASSERT_EQ(mount("none", "/sys/fs/ext4", "tmpfs", 0, nullptr), 0);
  EXPECT_EQ(ReasonOn(journaled), "");
  kernel_.file_system_magic = 0;
  EXPECT_EQ(ReasonOn(journaled), "no_journal");
  EXPECT_EQ(umount("/sys/fs/ext4"), 0);
}

}  // namespace
}  // namespace prewal::test
