// Others who open a live WAL.

#include "env/core/os/lease.h"

#include <fcntl.h>

#include <future>
#include <thread>

#include "env/core/wal_reader.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::kSecondNanos;

class LeaseTest : public CoreTest {
 protected:
  // Commits until the tail is back, and returns the seconds that it took.
  int SecondsUntilTail(TestWal* wal) {
    int seconds = 0;
    for (wal->Commit(1); !wal->HasTail() && seconds < 100; wal->Commit(1)) {
      kernel_.AdvanceClock(kSecondNanos);
      ++seconds;
    }
    return seconds;
  }

  // Starts a lease break without waiting for it.
  void Knock() {
    core::ScopedFd file;
    EXPECT_EQ(file.Open(path_, O_RDONLY | O_NONBLOCK), EAGAIN);
  }
};

TEST_F(LeaseTest, OpenerFindsAStockFileEachTime) {
  TestWal wal(path_);
  wal.Commit(40);
  for (int i = 0; i < 3; ++i) {
    wal.Commit(30);
    ASSERT_TRUE(wal.HasTail());
    EXPECT_EQ(ReadFile(path_), wal.expected());
    wal.Commit(core::Policy::kResumeSyncs);
    EXPECT_LE(SecondsUntilTail(&wal), 1);
  }
  EXPECT_EQ(wal.Stats().lease_breaks, 3U);
}

TEST_F(LeaseTest, OpenerThatIsTurnedAwayIsReportedAtOnce) {
  for (const bool is_old_kernel : {false, true}) {
    const ScratchDir dir;
    TestWal wal(dir / "1.log", "mode=zeros");
    const core::Counter& turned_away =
        wal.writer().directory().counters().openers_turned_away;
    wal.Commit(1);
    kernel_.is_linux_5_4 = is_old_kernel;
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      const ssize_t result = proceed();
      // There, a waiting opener is no obstacle to a lease.
      return is_old_kernel && call.op == Op::kFcntl && call.flags == F_SETLEASE
                 ? 0
                 : result;
    });
    EXPECT_EQ(ReadFile(wal.path()), wal.expected());
    ASSERT_LE(SecondsUntilTail(&wal), 1);
    EXPECT_EQ(turned_away, 0U);
    EXPECT_EQ(core::ScopedFd().Open(wal.path(), O_RDONLY | O_NONBLOCK), EAGAIN);
    EXPECT_TRUE(Eventually([&] {
      return wal.InfoLog().find("Start `prewal guard`") != std::string::npos;
    }));
    EXPECT_EQ(turned_away, 1U);
    kernel_.is_linux_5_4 = false;
  }
}

TEST_F(LeaseTest, NoTailWhileTheFileIsOpenElsewhere) {
  TestWal wal(path_);
  {
    core::ScopedFd reader;
    ASSERT_EQ(reader.Open(path_, O_RDONLY), 0);
    wal.Commit(50);
    EXPECT_FALSE(wal.HasTail());
    EXPECT_EQ(wal.Stats().reason, "no_lease");
  }
  EXPECT_LE(SecondsUntilTail(&wal), 1);
}

TEST_F(LeaseTest, UnguardedWalTakesNone) {
  TestWal wal(path_, "guard_readers=false");
  wal.Commit(40);
  EXPECT_GT(ReadFile(path_).size(), wal.expected().size());
  EXPECT_TRUE(wal.Stats().presizing);
}

TEST_F(LeaseTest, DroppedNoticeIsFoundByPolling) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ASSERT_EQ(fcntl(wal.writer().OpenDescriptor(), F_SETOWN, 0), 0);
  EXPECT_EQ(ReadFile(path_), wal.expected());
}

TEST_F(LeaseTest, IsKeptUntilTheTrimSucceeds) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  {
    const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
      return call.op == Op::kFtruncate ? Fail(EIO) : proceed();
    });
    Knock();
    ASSERT_TRUE(Eventually([&] { return wal.Stats().reason == "io_error"; }));
    Knock();
  }
  EXPECT_EQ(ReadFile(path_), wal.expected());
}

TEST_F(LeaseTest, EndsAtCloseEvenIfTheTrimFailsAndAReaderRemains) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  std::unique_ptr<core::WalReader> reader;
  ASSERT_EQ(core::WalReader::Open(path_, &reader), 0);
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.op == Op::kFtruncate ? Fail(EIO) : proceed();
  });
  EXPECT_EQ(wal.writer().Close(), EIO);
  core::ScopedFd file;
  EXPECT_EQ(file.Open(path_, O_RDONLY | O_NONBLOCK), 0);
}

TEST_F(LeaseTest, WriterThatStoodStillStaysPlainAndWarns) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  std::atomic<bool> stood_still{false};
  const uint64_t break_nanos = core::LeaseBreakNanos();
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    const ssize_t result = proceed();
    if (call.op == Op::kFcntl && call.flags == F_GETLEASE &&
        result != F_WRLCK && !stood_still.exchange(true)) {
      kernel_.AdvanceClock(break_nanos);
    }
    return result;
  });
  EXPECT_EQ(ReadFile(path_), wal.expected());
  EXPECT_EQ(SecondsUntilTail(&wal), 100);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "(lease_lost)", wal.InfoLog());
}

TEST_F(LeaseTest, TrimThatOutlastsTheLeaseWarns) {
  const uint64_t break_nanos = core::LeaseBreakNanos();
  for (const bool is_sealing : {false, true}) {
    TestWal wal(path_, "mode=zeros");
    wal.Commit(1);
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.op == Op::kFtruncate) {
        Knock();
        // The watcher has seen the lease intact for the last time.
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        kernel_.AdvanceClock(break_nanos);
      }
      return proceed();
    });
    if (!is_sealing) ASSERT_EQ(ReadFile(path_), wal.expected());
    ASSERT_EQ(wal.writer().Close(), 0);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "(lease_lost)", wal.InfoLog());
  }
}

TEST_F(LeaseTest, StuckDiskDoesNotHoldUpAnothersOpeners) {
  WriteFile(path_, "");
  struct stat stuck_file {};
  ASSERT_EQ(stat(path_.c_str(), &stuck_file), 0);
  std::promise<void> filling;
  std::promise<void> opened;
  std::atomic<bool> sticks{false};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.WritesZeros() && sticks.exchange(false)) {
      filling.set_value();
      opened.get_future().wait();
    }
    const ssize_t result = proceed();
    // The first WAL seems to be on another device.
    if (call.op == Op::kFstat && call.status->st_ino == stuck_file.st_ino) {
      ++call.status->st_dev;
    }
    return result;
  });
  TestWal stuck(path_, "mode=zeros");
  const ScratchDir other_dir;
  TestWal other(other_dir / "000001.log", "mode=zeros");
  other.Commit(1);
  stuck.Commit(1);

  sticks = true;
  ASSERT_EQ(stuck.Append(70000), 0);
  ASSERT_EQ(stuck.Sync(), 0);
  filling.get_future().wait();
  EXPECT_EQ(ReadFile(other.path()), other.expected());
  opened.set_value();
}

}  // namespace
}  // namespace prewal::test
