// prewal guard, apart from the archivers.

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <list>

#include "tests/backup/fixture.h"
#include "tools/open_databases.h"

namespace prewal::test {
namespace {

using core::Sign;

class GuardTest : public BusyDatabaseTest {
 protected:
  // As tar opens a file. It gets EAGAIN from a lease.
  static core::Errno OpenAtOnce(const std::string& path) {
    return core::ScopedFd().Open(path, O_RDONLY | O_NONBLOCK);
  }

  // By its writer's descriptors, since a listing would start a pause.
  std::string LiveWal() const {
    std::string newest;
    for (const auto& link : std::filesystem::directory_iterator(
             "/proc/" + std::to_string(writer_->pid()) + "/fd")) {
      const std::filesystem::path target = tools::LinkTarget(link.path());
      if (target.extension() == ".log") {
        newest = std::max(newest, target.string());
      }
    }
    return newest;
  }
};

TEST_F(GuardTest, CatchesAnOpenOfTheWalsOwnPath) {
  StartWriter();
  ASSERT_TRUE(Eventually(
      [&] { return IsPadded() && OpenAtOnce(LiveWal()) == EAGAIN; }));
  // With no more than its unit allows.
  StartGuard({"setpriv",
              "--bounding-set=-all,+sys_admin,+sys_ptrace,+dac_read_search,"
              "+lease"});
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(BecomesPadded());
    ASSERT_TRUE(Eventually([&] { return IsLeased(LiveWal()); }));
    // tar exits with 1 if the WAL grows while it is read, as it does on stock.
    constexpr char kArchive[] =
        R"(tar -Pcf "$0" --warning=no-file-changed "$1" || test $? = 1)";
    EXPECT_EQ(OutputOf({"sh", "-c", kArchive, scratch_ / "a", LiveWal()}), "");
    EXPECT_NE(OutputOf({"tar", "-Ptf", scratch_ / "a"}), "");
    Tell("switch");
  }
}

TEST_F(GuardTest, OnlyOthersAreReaders) {
  StartWriter();
  StartGuard();
  EXPECT_TRUE(HasSign(Sign::kGuarded));
  ASSERT_TRUE(BecomesPadded());
  // The writer opens the directory before each lease.
  Tell("switch");
  ASSERT_TRUE(Eventually([&] { return IsLeased(LiveWal()); }));
  OutputOf({PREWAL_COMMAND, "status", db_});
  const core::ScopedFd tailed(open((db_ + "/LOG").c_str(), O_RDONLY));
  Tell("count");
  EXPECT_FALSE(HasSign(Sign::kBeingRead));
  {
    core::ScopedFd listed;
    ASSERT_EQ(listed.Open(db_, O_RDONLY), 0);
    EXPECT_TRUE(HasSign(Sign::kBeingRead));
    EXPECT_TRUE(HasSign(Sign::kGuarded));
    EXPECT_FALSE(IsPadded());
  }
  EXPECT_TRUE(BecomesPadded());
}

TEST_F(GuardTest, LetsReadersPastAStoppedWriter) {
  StartWriter();
  StartGuard();
  StopWriterWhilePadded();
  const std::string wal = LiveWal();
  // The lease turns it away, as without a guard. A denial would be EPERM.
  EXPECT_EQ(OpenAtOnce(wal), EAGAIN);
  AwaitLine(&*guard_, "a backup may be incomplete");

  // Dead, it holds nobody.
  kill(guard_->pid(), SIGSTOP);
  Subprocess lister({"ls", db_});
  EXPECT_TRUE(Eventually([&] {
    return ReadFile("/proc/" + std::to_string(lister.pid()) + "/comm") ==
           "ls\n";
  }));
  guard_.reset();
  EXPECT_EQ(lister.Wait(), 0);
  EXPECT_FALSE(HasSign(Sign::kGuarded));
}

TEST_F(GuardTest, DeniesNobodyWhenOutOfDescriptors) {
  StartWriter();
  StartGuard({"prlimit", "--nofile=16"});
  StopWriterWhilePadded();
  std::list<Subprocess> listers;
  for (int i = 0; i < 24; ++i) listers.emplace_back(Words{"ls", db_});
  for (Subprocess& lister : listers) EXPECT_EQ(lister.Wait(), 0);
}

TEST_F(GuardTest, OpensNoLinkOrSpecialFile) {
  StartWriter();
  // Whoever opens it for reading waits for ever.
  ASSERT_EQ(mkfifo((db_ + "/000001.log").c_str(), 0600), 0);
  ASSERT_EQ(symlink("000001.log", (db_ + "/999999.log").c_str()), 0);
  StartGuard();
  ASSERT_TRUE(BecomesPadded());
  core::ScopedFd listed;
  ASSERT_EQ(listed.Open(db_, O_RDONLY), 0);
  EXPECT_FALSE(IsPadded());
  close(listed.Release());
  EXPECT_TRUE(BecomesPadded());
}

TEST_F(GuardTest, FollowsARestartAndThenLetsTheDiskGo) {
  StartWriter();
  StartGuard();
  StartWriter();
  AwaitLine(&*guard_, "prewal: guarding " + db_ + " for process " +
                          std::to_string(writer_->pid()));
  EXPECT_TRUE(HasSign(Sign::kGuarded));
  writer_.reset();
  directory_.reset();
  EXPECT_TRUE(Eventually([&] { return umount(volume_->path().c_str()) == 0; }));
  kill(guard_->pid(), SIGTERM);
  EXPECT_EQ(guard_->Wait(), 0);
}

// In a PID namespace of its own, so that it finds no database but this one.
TEST_F(GuardTest, FindsALaterDatabaseInAContainer) {
  const std::string inside = volume_->path() + "/inside";
  std::filesystem::create_directory(inside);
  writer_.emplace(Words{
      "unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c",
      R"("$1" guard 2>&1 | { read ready; echo "$ready"; cat >/dev/null; } &
         read go
         unshare --mount sh -c 'mount --bind "$3" "$4" &&
                                exec "$2" plugin "$4" ""' sh "$@")",
      "sh", PREWAL_COMMAND, PREWAL_BUSY_WRITER, db_, inside});
  AwaitLine(&*writer_, "the guard is ready");
  writer_->WriteLine("go");
  ASSERT_TRUE(Eventually([&] { return HasSign(Sign::kGuarded); }));
  ASSERT_TRUE(BecomesPadded());
  core::ScopedFd listed;
  ASSERT_EQ(listed.Open(db_, O_RDONLY), 0);
  EXPECT_FALSE(IsPadded());
  EXPECT_EQ(writer_->Wait(), 0);
}

TEST_F(GuardTest, FeedsTheWatchdog) {
  const core::ScopedFd manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const std::string path = volume_->path() + "/notify";
  sockaddr_un address = {AF_UNIX, {}};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  ASSERT_EQ(bind(manager.get(), reinterpret_cast<sockaddr*>(&address),
                 sizeof(address)),
            0);
  guard_.emplace(Words{PREWAL_COMMAND, "guard", db_},
                 Words{"NOTIFY_SOCKET=" + path});
  for (const std::string state : {"READY=1", "WATCHDOG=1", "WATCHDOG=1"}) {
    EXPECT_TRUE(Eventually([&] {
      char line[64] = {};
      recv(manager.get(), line, sizeof(line) - 1, MSG_DONTWAIT);
      return line == state;
    })) << state;
  }
}

TEST_F(GuardTest, RefusesToStartInVain) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "No such file",
                      OutputOf({PREWAL_COMMAND, "guard", db_ + "/absent"}, 1));
  EXPECT_PRED_FORMAT2(
      testing::IsSubstring, "must run as root",
      OutputOf({"setpriv", "--bounding-set=-all", PREWAL_COMMAND, "guard", db_},
               1));
}

TEST_F(GuardTest, ASeparateWalDirIsFoundAndAnotherLogIsNot) {
  const std::string tables = volume_->path() + "/tables";
  writer_.emplace(Words{"sh", "-c", R"(exec "$@" 7>>"$0/20261226.log")",
                        volume_->path(), PREWAL_BUSY_WRITER, "stock", tables,
                        "", db_});
  Tell("count");
  const auto found = tools::FindOpenDatabases(writer_->pid());
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].directory, db_);
  EXPECT_EQ(found[0].path, db_);
}

}  // namespace
}  // namespace prewal::test
