// Forks that bypass the handlers, meet the host's, or interrupt prewal itself.

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "env/core/os/process.h"
#include "env/core/wal_reader.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using ForkTest = CoreTest;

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
  EXPECT_TRUE(wal.HasTail());
  EXPECT_EQ(ReadFile(path_), wal.expected());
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
  EXPECT_EQ(ReadFile(path_), wal.expected());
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
              EXPECT_EQ(ReadFile(path_), wal->expected());
            })),
            0);
}

// The first handler has run, and the fork itself is still to come.
TEST_F(ForkTest, NoTailBeginsWhileAForkIsUnderWay) {
  TestWal wal(path_, "mode=zeros");
  ++core::forks_begun;
  wal.Commit(1);
  EXPECT_FALSE(wal.HasTail());
  ++core::forks_finished;
  wal.Commit(1);
  EXPECT_TRUE(wal.HasTail());
}

TEST_F(ForkTest, WaitsForATailThatIsBeginningAndTrimsIt) {
  TestWal wal(path_, "mode=zeros");
  std::thread forker;
  const uint64_t forks = core::forks_begun;
  kernel_.SetHook([&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kFtruncate && core::forks_begun == forks) {
      forker = std::thread([&] {
        EXPECT_EQ(WaitFor(Fork([&] { EXPECT_EQ(FileSize(path_), 107U); })), 0);
      });
      while (core::forks_begun == forks) usleep(1000);
      usleep(50000);
    }
    return proceed();
  });
  ASSERT_EQ(wal.Append(100), 0);
  forker.join();
  kernel_.SetHook(nullptr);
}

TEST_F(ForkTest, GrandchildMayCloseAWalThatItsParentHadLocked) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  EXPECT_EQ(WaitFor(Fork([&] {
              std::atomic<int> stage{0};
              kernel_.SetHook([&](Call& call, const Proceed& proceed) {
                if (call.op == Op::kFallocate && ++stage == 1) {
                  while (stage == 1) usleep(1000);
                }
                return proceed();
              });
              std::thread holder(
                  [&] { EXPECT_EQ(wal.writer().Reserve(0, 4096), 0); });
              while (stage == 0) usleep(1000);
              const pid_t grandchild =
                  Fork([&] { EXPECT_EQ(wal.writer().Close(), 0); });
              EXPECT_TRUE(Eventually([&] {
                            return waitpid(grandchild, nullptr, WNOHANG) ==
                                   grandchild;
                          }) ||
                          kill(grandchild, SIGKILL) != 0);
              ++stage;
              holder.join();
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
  EXPECT_EQ(FileSize(path_), wal.expected().size());
}

TEST_F(ForkTest, WalThatIsNeverPresizedStaysOpenInTheChild) {
  TestWal wal(path_, "mode=off");
  wal.Commit(1);
  std::filesystem::rename(path_, dir_ / "moved");
  EXPECT_EQ(WaitFor(Fork([&] { wal.Commit(1); })), 0);
}

TEST_F(ForkTest, UnguardedChildRefusesToWriteAfterItsParentHas) {
  TestWal wal(path_, "mode=zeros;guard_readers=false");
  wal.Commit(1);
  const pid_t child = Fork([&] {
    ASSERT_TRUE(
        Eventually([&] { return FileSize(path_) > wal.writer().end(); }));
    EXPECT_EQ(wal.Append(10), EBUSY);
  });
  wal.Commit(1);
  EXPECT_EQ(WaitFor(child), 0);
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
          return FileSize(path_) + missing_bytes == wal.expected().size();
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

TEST_F(ForkTest, NoTailBeginsOverWhatAChildHasWritten) {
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
