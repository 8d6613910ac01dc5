// Real engines in programs that fork, exec, exit or run short of descriptors.

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <vector>

#include "tests/preload/engines.h"
#include "tests/preload/fixture.h"

namespace prewal::test {
namespace {

class ProcessesTest : public testing::TestWithParam<OpenDatabase> {
 protected:
  ~ProcessesTest() override { munmap(acknowledged_, sizeof *acknowledged_); }

  void OpenHere() {
    db_ = GetParam()(dir_.path());
    wal_ = WalsIn(dir_.path()).back();
  }

  void Commit(int count) {
    for (int i = 0; i < count; ++i) {
      ASSERT_TRUE(db_.put(*acknowledged_));
      ++*acknowledged_;
    }
  }

  // A quiet WAL would lose its padding while the command watches.
  void ExpectStatusToNameThisProcess() {
    std::atomic<bool> is_done{false};
    std::thread writer([&] {
      for (; !is_done; usleep(10000)) Commit(1);
    });
    std::string status;
    Subprocess({PREWAL_COMMAND, "status", dir_.path()}).Wait(&status);
    is_done = true;
    writer.join();
    EXPECT_PRED_FORMAT2(testing::IsSubstring,
                        ": pre-sized by process " + std::to_string(getpid()),
                        status);
  }

  // After a takeover the WAL skips or stays plain, and then moves.
  void CommitUntilPresizedAnew() {
    EXPECT_TRUE(Eventually([&] {
      Commit(1);
      return InodeOf(wal_) != first_inode_ && HasPaddedSize(wal_);
    }));
  }

  // Runs `program` in a new process, and waits for its descendants too. It
  // never closes the database, which must then hold all that was acknowledged.
  void RunAndRecover(const std::function<void()>& program) {
    ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    Fork([&] {
      OpenHere();
      first_inode_ = InodeOf(wal_);
      program();
    });
    for (int status = 0; wait(&status) > 0;) EXPECT_EQ(status, 0);
    EXPECT_EQ(WaitFor(Fork([&] {
                OpenHere();
                ASSERT_GT(*acknowledged_, 0);
                for (int64_t i = 0; i < *acknowledged_; ++i) {
                  ASSERT_TRUE(db_.has(i)) << i;
                }
              })),
              0);
  }

  // Returns in the grandchild, once the other two have ended by `leave`.
  static void Daemonize(void (*leave)(int)) {
    for (int generation = 0; generation < 2; ++generation) {
      const pid_t parent = getpid();
      if (fork() != 0) leave(HasFailure() ? 1 : 0);
      alarm(120);
      ASSERT_TRUE(Eventually([&] { return getppid() != parent; }));
    }
  }

  const ScratchDir dir_;
  Database db_;
  std::string wal_;
  uint64_t first_inode_ = 0;
  int64_t* const acknowledged_ = static_cast<int64_t*>(
      mmap(nullptr, sizeof(int64_t), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

TEST_P(ProcessesTest, WorkerPoolLeavesTheWalAsItIs) {
  RunAndRecover([&] {
    std::vector<pid_t> workers;
    // The first round forks before the first write.
    for (int round = 0; round < 3; ++round) {
      workers.push_back(Fork([] { pause(); }));
      workers.push_back(Fork([] { execlp("sleep", "sleep", "120", nullptr); }));
      EXPECT_EQ(WaitFor(Fork([] { closefrom(STDERR_FILENO + 1); })), 0);
      EXPECT_EQ(Subprocess({"true"}).Wait(), 0);
      Commit(20);
      EXPECT_TRUE(HasPaddedSize(wal_));
    }
    ExpectStatusToNameThisProcess();
    EXPECT_EQ(InodeOf(wal_), first_inode_);
    for (const pid_t worker : workers) {
      kill(worker, SIGKILL);
      WaitFor(worker);
    }
  });
}

TEST_P(ProcessesTest, DaemonThatForksBeforeItsFirstWriteIsPresized) {
  RunAndRecover([&] {
    Daemonize(_exit);
    Commit(1);
    EXPECT_TRUE(HasPaddedSize(wal_));
    ExpectStatusToNameThisProcess();
  });
}

TEST_P(ProcessesTest, DaemonTakesOverAPaddedWal) {
  RunAndRecover([&] {
    Commit(20);
    Daemonize(_exit);
    CommitUntilPresizedAnew();
    ExpectStatusToNameThisProcess();
  });
}

TEST_P(ProcessesTest, DaemonTakesOverAWalThatItsParentTrimsAtExit) {
  RunAndRecover([&] {
    // It runs after prewal's handler, and before the engine's destructors,
    // which would wait for threads that a child lacks.
    ASSERT_EQ(atexit([] { _exit(HasFailure() ? 1 : 0); }), 0);
    Commit(20);
    Daemonize(std::exit);
    CommitUntilPresizedAnew();
    ExpectStatusToNameThisProcess();
  });
}

TEST_P(ProcessesTest, ParentsExitKeepsWhatItsChildWrote) {
  RunAndRecover([&] {
    ASSERT_EQ(atexit([] { _exit(HasFailure() ? 1 : 0); }), 0);
    Commit(20);
    EXPECT_EQ(WaitFor(Fork([&] { Commit(20); })), 0);
    std::exit(0);
  });
}

TEST_P(ProcessesTest, ChildWritesToTheFileThatItsParentHasMovedTo) {
  RunAndRecover([&] {
    Commit(20);
    ReadUnseen(wal_);
    Commit(1);
    const pid_t child = Fork([&] {
      ASSERT_TRUE(Eventually([&] { return InodeOf(wal_) != first_inode_; }));
      Commit(20);
    });
    EXPECT_EQ(WaitFor(child), 0);
  });
}

// Stock RocksDB takes more descriptors than LevelDB, and cannot open 230.
TEST_P(ProcessesTest, HundredsOfDatabasesFitTheUsualDescriptorLimit) {
  const int count = GetParam() == OpenRocksDb ? 160 : 230;
  EXPECT_EQ(WaitFor(Fork([&] {
              const rlimit limit = {1024, 1024};
              ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
              std::vector<Database> all;
              for (int i = 0; i < count; ++i) {
                const std::string path = dir_ / std::to_string(i);
                all.push_back(GetParam()(path));
                for (const Database& db : {all.front(), all.back()}) {
                  ASSERT_TRUE(db.put(i)) << i;
                }
                EXPECT_TRUE(HasPaddedSize(WalsIn(path).back())) << i;
              }
              for (const Database& db : all) ASSERT_TRUE(db.put(0));
              _exit(HasFailure() ? 1 : 0);
            })),
            0);
}

INSTANTIATE_TEST_SUITE_P(RocksDb, ProcessesTest, testing::Values(OpenRocksDb));

#ifdef PREWAL_TEST_LEVELDB
INSTANTIATE_TEST_SUITE_P(LevelDb, ProcessesTest, testing::Values(OpenLevelDb));

// The file size limit raises the signal in the middle of a record. LevelDB's
// destructor then writes its whole buffer, as if none of it had been written.
TEST(LevelDbExitTest, SignalHandlerWritesNoByteTwice) {
  for (const bool is_padded : {true, false}) {
    const ScratchDir dir;
    const auto program = [&] {
      static Database db = OpenLevelDb(dir.path());
      ASSERT_TRUE(db.put(0));
      ASSERT_EQ(atexit([] {
                  db = {};
                  _exit(7);
                }),
                0);
      const std::string wal = WalsIn(dir.path()).back();
      if (!is_padded) ASSERT_EQ(link(wal.c_str(), (dir / "link").c_str()), 0);
      ASSERT_EQ(HasPaddedSize(wal), is_padded);
      static rlimit usual{};
      ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
      ASSERT_NE(signal(SIGXFSZ,
                       [](int) {
                         setrlimit(RLIMIT_FSIZE, &usual);
                         std::exit(0);
                       }),
                SIG_ERR);
      const rlimit low = {std::filesystem::file_size(wal) + 50, usual.rlim_max};
      ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &low), 0);
      db.put(1);
    };
    ASSERT_EQ(WaitFor(Fork(program)), 7);
    EXPECT_FALSE(HasPaddedSize(WalsIn(dir.path()).back()));
    EXPECT_TRUE(OpenLevelDb(dir.path()).has(1)) << is_padded;
  }
}
#endif

}  // namespace
}  // namespace prewal::test
