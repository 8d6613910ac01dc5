// Before Linux 6.5, ext4 without a journal does not flush an overwrite.

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include <filesystem>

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
  const RealVolume journaled("ext4");
  // In the test's own mount namespace, sysfs now says what is written below.
  const std::string folder = "/sys/fs/ext4";
  ASSERT_EQ(mount("none", folder.c_str(), "tmpfs", 0, nullptr), 0);
  EXPECT_EQ(ReasonOn(journaled), "no_journal");
  kernel_.file_system_magic = OVERLAYFS_SUPER_MAGIC;
  EXPECT_EQ(ReasonOn(journaled), "no_journal");

  for (const char* name : {"/features", "/sda1", "/sdb1"}) {
    std::filesystem::create_directory(folder + name);
  }
  WriteFile(folder + "/sda1/journal_task", "4711\n");
  WriteFile(folder + "/sdb1/journal_task", "<none>\n");
  EXPECT_EQ(ReasonOn(journaled), "no_journal");
  WriteFile(folder + "/sdb1/journal_task", "0\n");
  EXPECT_EQ(ReasonOn(journaled), "");
  EXPECT_EQ(umount(folder.c_str()), 0);
}

}  // namespace
}  // namespace prewal::test
