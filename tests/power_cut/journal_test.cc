// Older kernels may not flush an overwrite on ext4 without an internal journal,
// and its fast commits may lose one.

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include <atomic>
#include <filesystem>
#include <locale>

#include "env/core/policy/volume.h"
#include "tests/power_cut/loop_disk.h"
#include "tests/power_cut/mount_namespace.h"
#include "tests/power_cut/real_volume.h"
#include "tests/power_cut/system_call.h"
#include "tests/support/process.h"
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

// In the test's own mount namespace, for as long as it lives.
class ScopedMount {
 public:
  // Hides `path`, as a container does.
  explicit ScopedMount(std::string path)
      : ScopedMount(std::move(path), "none", "tmpfs") {}
  ScopedMount(std::string path, const std::string& device, const char* type,
              const char* options = nullptr)
      : path_(std::move(path)) {
    Must(mount(device.c_str(), path_.c_str(), type, 0, options), "mount");
  }
  ScopedMount(const ScopedMount&) = delete;
  ~ScopedMount() { umount2(path_.c_str(), MNT_DETACH); }

  const std::string& path() const { return path_; }

 private:
  const std::string path_;
};

void RunTool(const std::vector<std::string>& command) {
  std::string output;
  EXPECT_EQ(
      Subprocess(command, {"PATH=/usr/sbin:/sbin:/usr/bin"}).Wait(&output), 0)
      << output;
}

// Returns the path of `disk`.
std::string Format(const LoopDisk& disk, const std::string& option) {
  RunTool({"mkfs.ext4", "-q", "-b4096", option, disk.path()});
  return disk.path();
}

// Whether Linux 6.`minor` could have padding under `path`.
bool AllowsPadding(int minor, const std::string& path) {
  struct Linux6 : core::Kernel {
    core::LinuxRelease Release() override { return {6, minor}; }
    std::atomic<int> minor{0};
  };
  static auto* const linux6 = new Linux6;
  linux6->minor = minor;
  core::Kernel& previous = core::kernel();
  core::SetKernel(linux6);
  core::ScopedFd directory;
  EXPECT_EQ(directory.Open(path, O_RDONLY), 0);
  const core::Volume volume = core::IdentifyVolume(directory.get());
  core::SetKernel(&previous);
  return !volume.forbids_padding();
}

class JournalTest : public CoreTest {
 protected:
  void SetUp() override {
    RequireRealDisks();
    kernel_.file_system_magic = 0;
    kernel_.is_linux_6_1 = true;
  }

  // Empty if a WAL there is pre-sized.
  template <typename Mount>
  static std::string ReasonOn(const Mount& volume,
                              const std::string& mode = "zeros") {
    TestWal wal(volume.path() + "/1.log", "mode=" + mode);
    wal.Commit(40);
    EXPECT_EQ(wal.IsPadded(), wal.Stats().presizing);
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
  EXPECT_FALSE(AllowsPadding(4, bare.path()));
  EXPECT_TRUE(AllowsPadding(5, bare.path()));
}

TEST_F(JournalTest, ContainersMaskDoesNotHideIt) {
  const RealVolume journaled("ext4");
  const RealVolume bare("ext4_no_journal");
  for (const char* path : {"/sys/dev/block", "/sys"}) {
    const ScopedMount mask(path);
    EXPECT_EQ(ReasonOn(journaled), "") << path;
    EXPECT_EQ(ReasonOn(bare), "no_journal") << path;
  }
}

TEST_F(JournalTest, HostsLocaleDoesNotHideIt) {
#ifndef __cpp_rtti
  GTEST_SKIP() << "the C++ library finds a locale's facets by RTTI";
#endif
  // As in French.
  struct SpacedThousands : std::numpunct<char> {
    char do_thousands_sep() const override { return ' '; }
    std::string do_grouping() const override { return "\3"; }
  };
  const RealVolume journaled("ext4");
  const std::locale previous = std::locale::global(
      std::locale(std::locale::classic(), new SpacedThousands));
  TestWal wal(journaled.path() + "/1.log", "mode=zeros");
  wal.Commit(1);
  EXPECT_TRUE(wal.IsPadded());
  std::locale::global(previous);
}

TEST_F(JournalTest, OneThatCannotBeSeenIsNotTrusted) {
  const RealVolume journaled("ext4");
  for (const char* path : {"/proc/fs", "/proc"}) {
    const ScopedMount mask(path);
    EXPECT_EQ(ReasonOn(journaled), "no_journal") << path;
  }
}

TEST_F(JournalTest, ExternalOneIsNotTrustedOnAnOldKernel) {
  const LoopDisk journal(16 * core::kMiB);
  const LoopDisk disk(64 * core::kMiB);
  const ScopedMount external(
      NewMountPoint(),
      Format(disk, "-Jdevice=" + Format(journal, "-Ojournal_dev")), "ext4");
  EXPECT_EQ(ReasonOn(external), "no_journal");
  EXPECT_FALSE(AllowsPadding(14, external.path()));
  EXPECT_TRUE(AllowsPadding(15, external.path()));
}

// Each mount is new, so nothing has been synced on it.
TEST_F(JournalTest, FastCommitIsTrustedOnlyWithTheDefaultOptions) {
  for (const std::string feature : {"fast_commit", "^fast_commit"}) {
    const LoopDisk disk(64 * core::kMiB);
    Format(disk, "-O" + feature);
    const std::string reason = feature == "fast_commit" ? feature : "";
    for (const char* option : {"nodelalloc", "dioread_lock"}) {
      const ScopedMount volume(NewMountPoint(), disk.path(), "ext4", option);
      EXPECT_EQ(ReasonOn(volume), reason) << option;
      std::filesystem::remove(volume.path() + "/1.log");
    }
    const ScopedMount volume(NewMountPoint(), disk.path(), "ext4");
    EXPECT_EQ(ReasonOn(volume), "");
    std::filesystem::remove(volume.path() + "/1.log");
    RunTool({"chattr", "+x", volume.path()});  // New files ask for DAX.
    EXPECT_EQ(ReasonOn(volume), reason);
  }
}

TEST_F(JournalTest, OnlyAFullAndOrderedJournalIsReliedOnAtASwitch) {
  kernel_.is_linux_6_1 = false;
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"-O^fast_commit", "", true},
      {"-O^fast_commit", "data=writeback", false},
      {"-Ofast_commit", "", false},
      {"-O^has_journal", "", false}};
  for (const auto& [feature, option, is_ordered] : cases) {
    const LoopDisk disk(64 * core::kMiB);
    const ScopedMount volume(NewMountPoint(), Format(disk, feature), "ext4",
                             option);
    core::ScopedFd file;
    ASSERT_EQ(file.Open(volume.path() + "/file", O_RDWR | O_CREAT, 0600), 0);
    ASSERT_EQ(fsync(file.get()), 0);
    EXPECT_EQ(core::IdentifyVolume(file.get()).has_ordered_journal, is_ordered)
        << feature << " " << option;
  }
}

TEST_F(JournalTest, OverlayMayLieOnAnExt4WithFastCommits) {
  const LoopDisk disk(64 * core::kMiB);
  const ScopedMount volume(NewMountPoint(), Format(disk, "-Ofast_commit"),
                           "ext4", "nodelalloc");
  kernel_.is_linux_6_1 = false;
  kernel_.file_system_magic = OVERLAYFS_SUPER_MAGIC;
  EXPECT_EQ(ReasonOn(volume), "fast_commit");
}

TEST_F(JournalTest, OverlayMayLieOnAnyExt4) {
  const RealVolume journaled("ext4");
  // The kernel now seems to say what is written below.
  const ScopedMount volumes("/sys/fs/ext4");
  const ScopedMount journals("/proc/fs/jbd2");
  const ScopedMount options("/proc/fs/ext4");
  kernel_.file_system_magic = OVERLAYFS_SUPER_MAGIC;
  EXPECT_EQ(ReasonOn(journaled), "no_journal");

  for (const char* name : {"/features", "/sda1", "/dm-0"}) {
    std::filesystem::create_directory(volumes.path() + name);
  }
  WriteFile(volumes.path() + "/sda1/journal_task", "4711\n");
  WriteFile(journals.path() + "/sda1-8", "");
  WriteFile(volumes.path() + "/dm-0/journal_task", "<none>\n");
  EXPECT_EQ(ReasonOn(journaled), "no_journal");

  WriteFile(volumes.path() + "/dm-0/journal_task", "0\n");
  WriteFile(journals.path() + "/dm-8", "");  // External.
  EXPECT_EQ(ReasonOn(journaled), "no_journal");

  WriteFile(journals.path() + "/dm-0-8", "");
  EXPECT_EQ(ReasonOn(journaled), "");
}

}  // namespace
}  // namespace prewal::test
