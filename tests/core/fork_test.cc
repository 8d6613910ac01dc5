// A WAL passes to whichever process writes next. Forks may also bypass the
// handlers, meet the host's, or interrupt prewal itself.

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "env/core/crashed/leftover.h"
#include "env/core/os/paths.h"
#include "env/core/os/process.h"
#include "env/core/wal_reader.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

class ForkTest : public CoreTest {
 protected:
  // Processes signal each other through files, outside the WAL's directory.
  void Announce(const char* event) { WriteFile(events_ / event, ""); }
  bool Await(const char* event) {
    return Eventually([&] { return std::filesystem::exists(events_ / event); });
  }

  static void ExpectClosesAsStock(TestWal* wal) {
    ASSERT_EQ(wal->writer().Close(), 0);
    EXPECT_TRUE(ReadFile(wal->path()) == wal->expected());
  }

  ScratchDir events_;
};

TEST_F(ForkTest, DoesNoIoAndKeepsThePadding) {
  kernel_.StopClock();
  TestWal wal(path_);
  wal.Commit(40);
  {
    const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
      EXPECT_FALSE(call.IsSync() || call.op == Op::kPwrite ||
                   call.op == Op::kFtruncate);
      return proceed();
    });
    for (int i = 0; i < 3; ++i)
      EXPECT_EQ(WaitFor(Fork([] { std::exit(0); })), 0);
  }
  wal.Commit(10);
  EXPECT_EQ(wal.Stats().activations, 1U);
  EXPECT_TRUE(wal.Stats().presizing);
  ExpectClosesAsStock(&wal);
}

TEST_F(ForkTest, DaemonGoesOnPresizingTheSameWal) {
  for (const int commits_before : {0, 5}) {
    for (const bool runs_exit_handlers : {false, true}) {
      const ScratchDir dir;
      EXPECT_EQ(WaitFor(Fork([&] {
                  static auto* const wal =
                      new TestWal(dir / "1.log", "mode=zeros");
                  wal->Commit(commits_before);
                  if (fork() != 0) runs_exit_handlers ? std::exit(0) : _exit(0);
                  if (fork() != 0) _exit(0);
                  ASSERT_EQ(chdir("/"), 0);
                  wal->Commit(5);
                  EXPECT_TRUE(Eventually([&] {
                    wal->Commit(1);
                    return HasPaddedSize(wal->path());
                  }));
                  EXPECT_EQ(wal->Stats().fallbacks.count("being_read"), 0U);
                  ExpectClosesAsStock(wal);
                  if (!HasFailure()) Announce("passed");
                })),
                0);
      ASSERT_TRUE(Await("passed"));
      std::filesystem::remove(events_ / "passed");
    }
  }
}

// The parent ends inside each call of a move in turn.
TEST_F(ForkTest, ChildThatIsForkedInMidMoveLosesNothing) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer does not let a child reuse a thread's id";
#endif
  for (const bool parent_dies : {false, true}) {
    for (int last_call = 1; !HasFailure(); ++last_call) {
      const ScratchDir dir;
      const int exit_code = WaitFor(Fork([&] {
        kernel_.StopClock();
        TestWal wal(dir / "1.log", "mode=zeros");
        wal.Commit(3);
        ReadFile(wal.path());
        wal.Commit(3);
        static std::atomic<int> calls{0};
        static std::atomic<bool> has_forked{false};
        const pid_t parent = getpid();
        kernel_.SetHook([&](Call& call, const Proceed& proceed) {
          const ssize_t result = proceed();
          // The table is locked around these, and so is a fork.
          if (call.op == Op::kFstat || call.op == Op::kQueuedBytes ||
              call.op == Op::kAddWatch || call.op == Op::kDup3 ||
              getpid() != parent || ++calls != last_call) {
            return result;
          }
          Announce("halted");
          while (!has_forked) usleep(100);
          if (parent_dies) _exit(0);
          return result;
        });
        std::thread mover([&] {
          EXPECT_EQ(wal.writer().Seal(core::Reason::kClosed), 0);
          Announce("halted");
        });
        ASSERT_TRUE(Await("halted"));
        if (calls < last_call) _exit(3);
        Fork([&] {
          wal.Commit(3);
          ExpectClosesAsStock(&wal);
          Announce(HasFailure() ? "failed" : "passed");
          Announce("done");
        });
        has_forked = true;
        mover.join();
        _exit(0);
      }));
      std::filesystem::remove(events_ / "halted");
      if (exit_code == 3) {
        EXPECT_GT(last_call, 15);
        break;
      }
      ASSERT_TRUE(Await("done"));
      EXPECT_TRUE(std::filesystem::remove(events_ / "passed")) << last_call;
      std::filesystem::remove(events_ / "done");
    }
  }
}

TEST_F(ForkTest, ChildFeedsAReaderThatItsParentLeftBehind) {
  TestWal wal(path_);
  wal.Commit(40);
  const std::string record = wal.log().Add("the child's");
  const pid_t child = Fork([&] {
    ASSERT_TRUE(Await("moved"));
    EXPECT_EQ(wal.Write(record), 0);
  });
  core::ScopedFd reader;
  ASSERT_EQ(reader.Open(path_, O_RDONLY), 0);
  ASSERT_EQ(wal.writer().Close(), 0);
  Announce("moved");
  EXPECT_EQ(WaitFor(child), 0);
  EXPECT_EQ(ReadFile(path_), wal.expected());
  const std::string fed = ReadFile(core::ProcFdPath(reader.get()));
  EXPECT_EQ(fed.substr(fed.size() - 4), "ld's");
}

TEST_F(ForkTest, OrphanLeavesARestartedWritersRecordsAlone) {
  for (const core::Reason reason :
       {core::Reason::kClosed, core::Reason::kOtherUse}) {
    const ScratchDir dir;
    const std::string path = dir / "1.log";
    ASSERT_EQ(WaitFor(Fork([&] {
                TestWal wal(path, "mode=zeros");
                wal.Commit(3);
                if (fork() != 0) _exit(0);
                Await("restarted");
                EXPECT_EQ(wal.writer().Seal(reason), 0);
                Announce("sealed");
                _exit(0);
              })),
              0);
    ASSERT_EQ(core::TrimLeftover(path), 0);
    std::ofstream(path, std::ios::app) << "the new writer's";
    const std::string expected = ReadFile(path);
    const uint64_t inode = InodeOf(path);
    Announce("restarted");
    ASSERT_TRUE(Await("sealed"));
    EXPECT_EQ(ReadFile(path), expected);
    EXPECT_EQ(InodeOf(path), inode);
    for (const char* event : {"restarted", "sealed"}) {
      std::filesystem::remove(events_ / event);
    }
  }
}

TEST_F(ForkTest, ChildClosesWithoutWaitingForItsParentsWrite) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const pid_t child = Fork([&] {
    ASSERT_TRUE(Await("stuck"));
    EXPECT_EQ(wal.writer().Close(), 0);
    Announce("closed");
  });
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite && !call.WritesZeros()) {
      Announce("stuck");
      EXPECT_TRUE(Await("closed"));
    }
    return proceed();
  });
  wal.Commit(1);
  EXPECT_EQ(WaitFor(child), 0);
}

TEST_F(ForkTest, ChildThatOnlySyncsLeavesTheFeedingToItsParent) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const pid_t child = Fork([&] {
    ASSERT_TRUE(Await("moved"));
    EXPECT_EQ(wal.Sync(), 0);
  });
  core::ScopedFd reader;
  ASSERT_EQ(reader.Open(path_, O_RDONLY), 0);
  wal.Commit(1);
  wal.AwaitMove();
  Announce("moved");
  EXPECT_EQ(WaitFor(child), 0);
  const uint64_t size_bytes = FileSize(core::ProcFdPath(reader.get()));
  wal.Commit(1);
  EXPECT_EQ(FileSize(core::ProcFdPath(reader.get())), size_bytes + 207);
}

TEST_F(ForkTest, ChildThatStartsTheNextWalMovesTheOldOneFirst) {
  kernel_.StopClock();
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  ReadFile(path_);
  wal.Commit(3);
  EXPECT_EQ(WaitFor(Fork([&] { TestWal(dir_ / "000009.log").Commit(1); })), 0);
  EXPECT_EQ(ReadFile(path_), wal.expected());
}

TEST_F(ForkTest, ChildMayOpenADatabaseThatItsParentHasClosed) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const pid_t child = Fork([&] {
    ASSERT_TRUE(Await("closed"));
    TestWal next(dir_ / "000009.log", "mode=zeros");
    next.Commit(1);
    EXPECT_TRUE(next.IsPadded());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "is on for", next.InfoLog());
  });
  ReadFile(path_);
  ASSERT_EQ(wal.writer().Close(), 0);
  std::filesystem::remove(path_);
  Announce("closed");
  EXPECT_EQ(WaitFor(child), 0);
}

TEST_F(ForkTest, RawChildThatExitsLeavesItsParentsWalAlone) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "the sanitizers do not follow a raw clone";
#endif
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  static_cast<void>(fflush(nullptr));
  const auto child =
      static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  if (child == 0) {
    while (access((dir_ / "written").c_str(), F_OK) != 0) usleep(1000);
    std::exit(0);
  }
  wal.Commit(5);
  WriteFile(dir_ / "written", "");
  EXPECT_EQ(WaitFor(child), 0);
  EXPECT_TRUE(wal.IsPadded());
  ExpectClosesAsStock(&wal);
}

// As a signal handler does that interrupts an append.
TEST_F(ForkTest, ForkInsideAnAppendDoesNotHang) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  int exit_code = -1;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite && !call.WritesZeros()) {
      exit_code = WaitFor(Fork([] {}));
    }
    return proceed();
  });
  wal.Commit(1);
  EXPECT_EQ(exit_code, 0);
  ExpectClosesAsStock(&wal);
}

TEST_F(ForkTest, ForkInsideTheTableDoesNotHang) {
  const TestWal wal(path_);
  const core::MutexLock lock(&core::table_mutex);
  EXPECT_EQ(WaitFor(Fork([] {})), 0);
}

TEST_F(ForkTest, HostsHandlerMaySyncAWalThatIsOpenedAfterIt) {
  EXPECT_EQ(WaitFor(Fork([&] {
              static TestWal* wal = nullptr;
              alarm(60);
              pthread_atfork([] { wal->Commit(1); }, nullptr, nullptr);
              wal = new TestWal(path_, "mode=zeros");
              wal->Commit(1);
              EXPECT_EQ(WaitFor(Fork([] {})), 0);
              ExpectClosesAsStock(wal);
            })),
            0);
}

TEST_F(ForkTest, IsNoCancellationPoint) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  pid_t child = 0;
  std::thread([&] {
    pthread_cancel(pthread_self());
    child = fork();
    if (child == 0) _exit(7);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  EXPECT_EQ(WaitFor(child), 7);
}

TEST_F(ForkTest, WalThatIsNeverPresizedStaysOpenInTheChild) {
  TestWal wal(path_, "mode=off");
  wal.Commit(1);
  std::filesystem::rename(path_, dir_ / "moved");
  EXPECT_EQ(WaitFor(Fork([&] { wal.Commit(1); })), 0);
}

// On stock the two share one offset.
TEST_F(ForkTest, ParentAndChildOverwriteNothingOfEachOther) {
  for (const char* options :
       {"mode=zeros", "mode=zeros;guard_readers=false", "mode=auto"}) {
    // The parent looks at its offset in the first append after a sync alone.
    for (const bool syncs_last : {false, true}) {
      TestWal wal(path_, options);
      wal.Commit(2);
      if (!syncs_last) ASSERT_EQ(wal.Append(10), 0);
      const std::string records[] = {wal.log().Add(300), wal.log().Add(100),
                                     wal.log().Add(200), wal.log().Add(50)};
      const auto await_end = [&](size_t missing_bytes) {
        return Eventually([&] {
          return wal.writer().end() + missing_bytes == wal.expected().size();
        });
      };
      const pid_t child = Fork([&] {
        EXPECT_EQ(wal.Write(records[0]), 0);
        ASSERT_TRUE(await_end(records[2].size() + records[3].size()));
        EXPECT_EQ(wal.Write(records[2]), 0);
      });
      EXPECT_TRUE(
          await_end(records[1].size() + records[2].size() + records[3].size()));
      EXPECT_EQ(wal.Write(records[1]), 0);
      EXPECT_EQ(WaitFor(child), 0);
      EXPECT_EQ(wal.Write(records[3]), 0);
      ASSERT_TRUE(ReadFile(path_) == wal.expected()) << options;
    }
  }
}

TEST_F(ForkTest, ReadersSeeWhatFollowsAChildsRecord) {
  TestWal wal(path_);
  wal.Commit(1);
  const std::string record = wal.log().Add(100);
  EXPECT_EQ(WaitFor(Fork([&] { EXPECT_EQ(wal.Write(record), 0); })), 0);
  wal.Commit(1);
  uint64_t size_bytes = 0;
  ASSERT_EQ(core::ShownSize(path_, &size_bytes), 0);
  EXPECT_EQ(size_bytes, wal.expected().size());
}

TEST_F(ForkTest, NoPaddingBeginsOverWhatAChildHasWritten) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const std::string record = wal.log().Add(100);
  EXPECT_EQ(WaitFor(Fork([&] { EXPECT_EQ(wal.Write(record), 0); })), 0);
  kernel_.AdvanceClock(core::kSecondNanos);
  wal.Commit(3);
  EXPECT_EQ(wal.Stats().reason, "sealed");
  EXPECT_EQ(ReadFile(path_), wal.expected());
}

}  // namespace
}  // namespace prewal::test
