// Under a service manager or in a container: filtered system calls, no
// privileges, overlayfs.

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "env/core/os/names.h"
#include "tests/power_cut/real_volume.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

constexpr uid_t kNobody = 65534;

struct Refusal {
  unsigned system_call;
  unsigned command;    // Of fcntl or ioctl; else 0.
  const char* reason;  // Empty if prewal can do without the call.
};

using SandboxTest = CoreTest;

TEST_F(SandboxTest, FilteredCallEndsInPlainAppendsWithAReason) {
  const Refusal refusals[] = {{SYS_inotify_init1, 0, "no_watch"},
                              {SYS_inotify_add_watch, 0, "no_watch"},
                              {SYS_fcntl, F_SETSIG, "no_watch"},
                              {SYS_ioctl, FIONREAD, "no_watch"},
                              {SYS_renameat2, 0, "cannot_move"},
                              {SYS_linkat, 0, "cannot_move"},
                              {SYS_ftruncate, 0, "fill_failed"},
                              {SYS_fstatfs, 0, "unknown_fs"},
                              {SYS_clone3, 0, "no_thread"},
                              {SYS_sync_file_range, 0, ""},
                              {SYS_fcntl, F_SETLEASE, ""},
                              {SYS_fallocate, 0, ""},
                              {SYS_fchmod, 0, ""},
                              {SYS_flistxattr, 0, ""}};
  for (const Refusal& refusal : refusals) {
    SCOPED_TRACE(&refusal - refusals);
    EXPECT_EQ(WaitFor(Fork([&] {
                ForbidSystemCall(refusal.system_call, refusal.command);
                std::filesystem::remove(path_);
                TestWal wal(path_);
                wal.Commit(60);
                EXPECT_EQ(wal.Stats().reason, refusal.reason);
                EXPECT_EQ(wal.IsPadded(), wal.Stats().presizing);
                ReadFile(path_);
                wal.Commit(1);
                wal.AwaitMove();
                EXPECT_EQ(ReadFile(path_), wal.expected());
              })),
              0);
  }
}

TEST_F(SandboxTest, NoFileOfOursPassesTheSizeLimit) {
  const std::string log_file = dir_ / "prewal.txt";
  const std::string crashed = dir_ / "000001.log";
  const std::string torn = Padded(LogBuilder().Add(9000).substr(0, 5000));
  WriteFile(log_file, std::string(990, '-'));
  WriteFile(crashed, torn);
  EXPECT_EQ(WaitFor(Fork([&] {
              const rlimit limit = {1000, 1000};
              ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
              TestWal wal(path_, "mode=zeros;metrics_file=" + dir_ / "db.prom");
              wal.Commit(1);
              EXPECT_EQ(wal.Stats().reason, "file_size_limit");
              Options options;
              options.log_file = log_file;
              core::ChooseSink(options, nullptr)(core::Severity::kInfo, "line");
            })),
            0);
  EXPECT_EQ(FileSize(log_file), 990U);
  EXPECT_TRUE(ReadFile(crashed) == torn);
}

using OverlayTest = RealVolumeTest;
PREWAL_ON_EACH_FILE_SYSTEM(OverlayTest);

TEST_P(OverlayTest, UnprivilegedUserGetsPaddingAndCanMove) {
  const RealVolume volume(GetParam());
  const std::string& top = volume.path();
  for (const char* name : {"/lower", "/upper", "/work", "/merged"}) {
    std::filesystem::create_directory(top + name);
  }
  ASSERT_EQ(chmod((top + "/upper").c_str(), 0777), 0);
  const std::string layers = "lowerdir=" + top + "/lower,upperdir=" + top +
                             "/upper,workdir=" + top + "/work";
  const std::string merged = top + "/merged";
  ASSERT_EQ(mount("overlay", merged.c_str(), "overlay", 0, layers.c_str()), 0);
  const std::string proc = merged + "/proc";
  std::filesystem::create_directory(proc);
  ASSERT_EQ(mount("proc", proc.c_str(), "proc", 0, nullptr), 0);
  // Overlayfs has unnamed files since Linux 6.10.
  core::ScopedFd unnamed;
  const bool can_move = core::OpenUnnamed(merged, &unnamed) == 0;
  unnamed = {};

  EXPECT_EQ(WaitFor(Fork([&] {
              // As in a container, the layers are out of reach.
              ASSERT_EQ(chroot(merged.c_str()), 0);
              ASSERT_EQ(chdir("/"), 0);
              ASSERT_EQ(setuid(kNobody), 0);
              TestWal own("/1.log");
              own.Commit(60);
              EXPECT_EQ(own.Stats().file_system, "overlayfs");
              EXPECT_EQ(own.Stats().reason, can_move ? "" : "cannot_move");
              ReadFile(own.path());
              own.Commit(1);
              EXPECT_EQ(own.writer().Close(), 0);
              EXPECT_EQ(ReadFile(own.path()), own.expected());
            })),
            0);
  EXPECT_EQ(umount(proc.c_str()), 0);
  EXPECT_EQ(umount(merged.c_str()), 0);
}

}  // namespace
}  // namespace prewal::test
