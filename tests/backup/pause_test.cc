// prewal pause, prewal resume

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "env/core/os/io.h"
#include "env/core/os/paths.h"
#include "tests/backup/fixture.h"

namespace prewal::test {
namespace {

using PauseTest = BusyDatabaseTest;

class PauseRouteTest : public BusyDatabaseTest,
                       public testing::WithParamInterface<std::string> {};

TEST_P(PauseRouteTest, LastsOverSwitchesAndRestartsUntilResumed) {
  StartWriter(GetParam());
  ASSERT_TRUE(BecomesPadded());
  OutputOf({PREWAL_COMMAND, "pause", db_});
  EXPECT_FALSE(IsPadded());
  ExpectStaysStock();
  StartWriter(GetParam());
  ExpectStaysStock();
  EXPECT_EQ(OutputOf({PREWAL_COMMAND, "resume", db_}), db_ + ": resumed\n");
  EXPECT_TRUE(BecomesPadded());
  EXPECT_EQ(OutputOf({PREWAL_COMMAND, "resume", db_}),
            db_ + ": it was not paused\n");
}

TEST_P(PauseRouteTest, CostsNoMove) {
  StartWriter(GetParam());
  ASSERT_TRUE(BecomesPadded());
  const ino_t inode = WalInode();
  OutputOf({PREWAL_COMMAND, "pause", db_, "--", "true"});
  AwaitWrites(1);
  ASSERT_TRUE(BecomesPadded());
  EXPECT_EQ(WalInode(), inode);
}

// A writer whose counters cannot be seen is asked by way of its WAL.
TEST_P(PauseRouteTest, WaitsForTheMoveOfAWalThatWasOpened) {
  StartWriter(GetParam());
  for (const Words& words :
       {Words{}, Words{"unshare", "--pid", "--fork", "--mount-proc"}}) {
    for (const char* order : {"work", "rest"}) {
      Tell("work");
      ASSERT_TRUE(BecomesPadded());
      Tell(order);
      ReadFile(Wal());
      Words pause = words;
      pause.insert(pause.end(), {PREWAL_COMMAND, "pause", db_});
      OutputOf(pause);
      EXPECT_EQ(ReadFile(Wal()).find(std::string(1000, '\0')),
                std::string::npos)
          << order << " " << words.size();
      OutputOf({PREWAL_COMMAND, "resume", db_});
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, PauseRouteTest, testing::ValuesIn(Routes()),
                         [](const auto& route) { return route.param; });

TEST_F(PauseTest, WaitsForAWriterThatIgnoresReadersInASubdirectory) {
  StartWriter("plugin", "mode=zeros;guard_readers=false");
  ASSERT_TRUE(BecomesPadded());
  EXPECT_EQ(OutputOf({PREWAL_COMMAND, "pause", volume_->path()}),
            db_ + ": paused until 'prewal resume'\n");
  EXPECT_FALSE(IsPadded());
  OutputOf({PREWAL_COMMAND, "resume", volume_->path()});
  EXPECT_TRUE(BecomesPadded());
}

TEST_F(PauseTest, ReachesEveryDatabaseBelowAndNothingElse) {
  const std::string top = volume_->path();
  WriteFile(top + "/20261226.log", "started");
  for (const char* database : {"/archive", "/blocks/index", "/db/checkpoint"}) {
    std::filesystem::create_directories(top + database);
    WriteFile(top + database + "/CURRENT", "");
    WriteFile(top + database + "/000004.log", "");
  }
  WriteFile(top + "/archive/LOCK", "");
  WriteFile(top + "/blocks/index/LOCK", "");
  for (const char* log : {"/logs/20261226.log", "/logs/1.log",
                          "/wal/000009.log", "/wal/archive/000008.log"}) {
    std::filesystem::create_directories(core::ParentOf(top + log));
    WriteFile(top + log, "");
  }
  StartWriter();
  ASSERT_TRUE(BecomesPadded());
  OutputOf({PREWAL_COMMAND, "pause", top});
  EXPECT_FALSE(IsPadded());
  std::string expected;
  for (const char* below : {"/archive", "/blocks/index", "/db", "/wal"}) {
    expected.append(top).append(below).append(": resumed\n");
  }
  EXPECT_EQ(OutputOf({PREWAL_COMMAND, "resume", top}), expected);
}

TEST_F(PauseTest, ReachesAnOldDatabasesWalDirInAnotherMountNamespace) {
  const std::string top = volume_->path();
  std::filesystem::create_directory(top + "/stopped");
  WriteFile(top + "/stopped/1000009.log", "");
  std::filesystem::create_directory(top + "/wal");
  Subprocess database(
      {"unshare", "--mount", "sh", "-c",
       R"(exec 3>"$0/MANIFEST-9" 4<"$1" 5>"$1/10000009.log"; echo up; read x)",
       db_, top + "/wal"});
  AwaitLine(&database, "up");
  EXPECT_EQ(OutputOf({PREWAL_COMMAND, "pause", top}),
            top + "/stopped: paused until 'prewal resume'\n" + top +
                "/wal: paused until 'prewal resume'\n");
}

// Release 0.1.0 holds a lease on a padded WAL, and hears of a pause by its
// break.
TEST_F(PauseTest, ReachesAWriterOfTheFirstRelease) {
  core::ScopedFd wal;
  ASSERT_EQ(wal.Open(db_ + "/000003.log", O_RDWR | O_CREAT, 0600), 0);
  ASSERT_EQ(ftruncate(wal.get(), 1 << 20), 0);
  ASSERT_EQ(fcntl(wal.get(), F_SETSIG, SIGURG), 0);
  ASSERT_EQ(fcntl(wal.get(), F_SETLEASE, F_WRLCK), 0);
  Subprocess pause({PREWAL_COMMAND, "pause", db_});
  ASSERT_TRUE(
      Eventually([&] { return fcntl(wal.get(), F_GETLEASE) != F_WRLCK; }));
  EXPECT_TRUE(std::filesystem::exists(db_ + "/PREWAL_PAUSED"));
  ASSERT_EQ(ftruncate(wal.get(), 0), 0);
  ASSERT_EQ(fcntl(wal.get(), F_SETLEASE, F_UNLCK), 0);
  EXPECT_EQ(pause.Wait(), 0);
}

// As Java's LevelDB does.
TEST_F(PauseTest, DoesNotWaitForAWalThatItsEngineMaps) {
  core::ScopedFd manifest;
  core::ScopedFd wal;
  ASSERT_EQ(manifest.Open(db_ + "/MANIFEST-000002", O_RDWR | O_CREAT, 0600), 0);
  ASSERT_EQ(wal.Open(db_ + "/000003.log", O_RDWR | O_CREAT, 0600), 0);
  ASSERT_EQ(ftruncate(wal.get(), 1 << 20), 0);
  void* mapping =
      mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED, wal.get(), 0);
  EXPECT_EQ(OutputOf({PREWAL_COMMAND, "pause", db_, "--", "true"}), "");
  EXPECT_EQ(munmap(mapping, 1 << 20), 0);
}

TEST_F(PauseTest, GivesTheCommandsExitCode) {
  const auto pause = [&](Words rest, int exit_code) {
    rest.insert(rest.begin(), {PREWAL_COMMAND, "pause", db_});
    return OutputOf(rest, exit_code);
  };
  EXPECT_EQ(pause({"--", "sh", "-c", "echo --json; exit 7"}, 7), "--json\n");
  pause({"--", "sh", "-c", "kill -9 $$"}, 128 + SIGKILL);
  pause({"--", scratch_ / "absent"}, 127);
  pause({"--", scratch_.path()}, 126);
  WriteFile(scratch_ / "job", "exit $1");
  ASSERT_EQ(chmod((scratch_ / "job").c_str(), 0700), 0);
  pause({"--", scratch_ / "job", "9"}, 9);
  pause({"true"}, 2);
  pause({"--"}, 2);
  EXPECT_TRUE(std::filesystem::is_empty(db_));
}

TEST_F(PauseTest, KilledItLeavesNothingPaused) {
  StartWriter();
  for (const int number : {SIGTERM, SIGKILL}) {
    ASSERT_TRUE(BecomesPadded());
    Subprocess pause({PREWAL_COMMAND, "pause", db_, "--", "sh", "-c",
                      "echo started; read line"});
    AwaitLine(&pause, "started");
    EXPECT_FALSE(IsPadded());
    kill(pause.pid(), number);
    EXPECT_TRUE(BecomesPadded());
    EXPECT_EQ(pause.Wait(), 128 + number);
  }
}

TEST_F(PauseTest, FailsIfTheWriterIsStopped) {
  StartWriter();
  StopWriterWhilePadded();
  Subprocess lasting({PREWAL_COMMAND, "pause", db_});
  const std::string output =
      OutputOf({PREWAL_COMMAND, "pause", db_, "--", "echo", "RAN"}, 125);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "may be stopped", output);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "RAN", output);
  EXPECT_EQ(lasting.Wait(), 1);
}

TEST_F(PauseTest, SaysWhatItCannotDo) {
  WriteFile(db_ + "/CURRENT", "");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "there is no WAL",
                      OutputOf({PREWAL_COMMAND, "pause", db_}, 1));

  WriteFile(db_ + "/000007.log", std::string(1 << 16, '\0'));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "padding that a crash left",
                      OutputOf({PREWAL_COMMAND, "pause", db_, "--", "true"}));

  // Root without its capabilities is a stranger to another user's files.
  ASSERT_EQ(chown(db_.c_str(), 1, 1), 0);
  ASSERT_EQ(chmod((db_ + "/000007.log").c_str(), 0), 0);
  Words words = {"setpriv", "--bounding-set=-all", PREWAL_COMMAND, "pause",
                 db_};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Permission denied",
                      OutputOf(words, 1));
  words.insert(words.end(), {"--", "true"});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Permission denied",
                      OutputOf(words, 125));
}

}  // namespace
}  // namespace prewal::test
