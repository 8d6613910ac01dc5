// A WAL that begins in a spare, and the switch from one WAL to the next.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/magic.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <memory>
#include <thread>

#include "env/core/format/log_format.h"
#include "env/core/format/log_scan.h"
#include "env/core/os/paths.h"
#include "env/core/policy/pause.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;
using core::kKiB;
using core::kMiB;

constexpr size_t kLargeCommitBytes = 25000;
constexpr int kCommitsPerWal = 48;
constexpr uint64_t kWalBytes = kCommitsPerWal * kLargeCommitBytes;

class SpareTest : public CoreTest {
 protected:
  SpareTest() {
    kernel_.file_system_magic = XFS_SUPER_MAGIC;  // It always has a journal.
    kernel_.StopClock();
  }

  // As both engines do, it creates the new WAL before it closes the old one.
  void Switch() {
    old_wal_ = std::move(wal_);
    wal_ = std::make_unique<TestWal>(
        dir_ / (std::to_string(++number_) + ".log"), options_);
  }

  // Switches and writes the first record, with which a spare takes the name.
  void Begin() {
    Switch();
    wal_->Commit(1, kLargeCommitBytes);
  }

  void FillWals(int count) {
    for (int i = 0; i < count; ++i) {
      Switch();
      wal_->Commit(kCommitsPerWal, kLargeCommitBytes);
      old_wal_.reset();
    }
  }

  // The files without a name that this process has open in the directory.
  int Spares() const {
    return static_cast<int>(OpenFilesAt(dir_ / "#").size());
  }

  void AwaitNoSpare() const {
    for (int naps = 0; naps < 3000 && Spares() > 0; ++naps) usleep(10000);
    ASSERT_EQ(Spares(), 0);
  }

  void ExpectClosesAsStock() {
    ASSERT_EQ(wal_->writer().Close(), 0);
    EXPECT_TRUE(ReadFile(wal_->path()) == wal_->expected());
  }

  std::string options_;
  int number_ = 0;
  std::unique_ptr<TestWal> wal_;
  std::unique_ptr<TestWal> old_wal_;
};

TEST_F(SpareTest, ThirdWalIsBornAtItsFullSizeAndNeverGrows) {
  FillWals(1);
  EXPECT_EQ(wal_->Stats().zero_bytes, 0U);
  EXPECT_EQ(Spares(), 0);
  FillWals(1);
  EXPECT_FALSE(wal_->IsPadded());
  EXPECT_EQ(wal_->Stats().reason, "large_flushes");
  EXPECT_EQ(Spares(), 1);
  std::vector<std::string> names;
  ASSERT_EQ(core::ListDirectory(dir_.path(), &names), 0);
  EXPECT_EQ(names.size(), 2U);

  for (int wals = 0; wals < 3; ++wals) {
    const uint64_t plain_syncs = wal_->Stats().plain_syncs;
    Begin();
    const uint64_t size_bytes = FileSize(wal_->path());
    EXPECT_GE(size_bytes, kWalBytes + kBlockBytes);
    EXPECT_LE(size_bytes, kWalBytes + 256 * kKiB);
    EXPECT_EQ(size_bytes % kBlockBytes, 0U);
    wal_->Commit(kCommitsPerWal - 1, kLargeCommitBytes);
    EXPECT_EQ(FileSize(wal_->path()), size_bytes);
    EXPECT_EQ(wal_->Stats().plain_syncs, plain_syncs);
  }
  ExpectClosesAsStock();
  EXPECT_EQ(Spares(), 0);
}

// A checkpoint takes a size of 0 for "copy it all", and a read-only open may be
// told to refuse a WAL that is not empty. Neither need go through prewal.
TEST_F(SpareTest, EmptyWalIsAnEmptyFile) {
  FillWals(2);
  Switch();
  old_wal_.reset();
  EXPECT_EQ(FileSize(wal_->path()), 0U);
  EXPECT_EQ(Spares(), 1);
  ExpectClosesAsStock();
  EXPECT_EQ(Spares(), 0);
}

TEST_F(SpareTest, HasTheModeThatTheEngineGivesANewWal) {
  FillWals(2);
  const mode_t old_mask = umask(0027);
  Begin();
  umask(old_mask);
  ASSERT_TRUE(wal_->IsPadded());
  struct stat status {};
  ASSERT_EQ(stat(wal_->path().c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0640U);
}

TEST_F(SpareTest, IsWrittenAtTheWritersPaceAndHalfOfItIsUsed) {
  FillWals(1);
  Switch();
  wal_->Commit(kCommitsPerWal / 2, kLargeCommitBytes);
  const uint64_t zero_bytes = wal_->Stats().zero_bytes;
  EXPECT_GE(zero_bytes, kWalBytes / 2);
  EXPECT_LT(zero_bytes, kWalBytes);

  Switch();
  wal_->Commit(kCommitsPerWal / 2, kLargeCommitBytes);
  EXPECT_TRUE(wal_->IsPadded());
  wal_->Commit(kCommitsPerWal / 2, kLargeCommitBytes);
  EXPECT_FALSE(wal_->IsPadded());
  // Outgrowing one spare does not cost the next.
  Begin();
  EXPECT_TRUE(wal_->IsPadded());
  EXPECT_TRUE(ReadFile(old_wal_->path()) == old_wal_->expected());
}

TEST_F(SpareTest, SmallCommitsThatOutgrowItGoOnWithZerosInTheLiveFile) {
  for (int wals = 0; wals < 2; ++wals) {
    Switch();
    wal_->Commit(100, 3000);
  }
  Switch();
  const uint64_t plain_syncs = wal_->Stats().plain_syncs;
  wal_->Commit(1, 3000);
  ASSERT_LT(FileSize(wal_->path()), 512 * kKiB);
  wal_->Commit(400, 3000);
  EXPECT_EQ(wal_->Stats().plain_syncs, plain_syncs);
  ExpectClosesAsStock();
}

// The kernel would read a page that an append covers only in part.
TEST_F(SpareTest, EachAppendEndsInAPageThatWasWrittenBefore) {
  FillWals(2);
  Switch();
  const auto page_bytes = static_cast<uint64_t>(getpagesize());
  const int fd = wal_->writer().descriptor().number();
  uint64_t cached_end = 0;
  int appends = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op != Op::kPwrite || call.fd != fd) return proceed();
    if (call.WritesZeros()) {
      EXPECT_GE(call.offset, wal_->writer().end());
      cached_end = call.offset + call.bytes;
    } else if ((call.offset + call.bytes) % page_bytes != 0) {
      EXPECT_EQ(core::RoundUp(call.offset + call.bytes, page_bytes),
                cached_end);
      ++appends;
    }
    return proceed();
  });
  for (const size_t payload_bytes : {100, 4000, 25000})
    wal_->Commit(10, payload_bytes);
  EXPECT_GT(appends, 25);
}

TEST_F(SpareTest, DiskThatZeroesByItselfGetsNoZeros) {
  std::atomic<int> calls{0};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op != Op::kFallocate ||
        call.flags != core::kFallocateWriteZeroes) {
      return proceed();
    }
    ++calls;
    return static_cast<ssize_t>(fallocate(call.fd, 0, 0, call.bytes));
  });
  FillWals(3);
  EXPECT_TRUE(wal_->IsPadded());
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(wal_->Stats().zero_bytes, 0U);
  ExpectClosesAsStock();
}

TEST_F(SpareTest, GoesWhenTheDatabaseIsQuiet) {
  FillWals(2);
  ASSERT_EQ(Spares(), 1);
  kernel_.AdvanceClock(core::kIdleNanos);
  AwaitNoSpare();
  // A WAL that had a silence is no reason to prepare another.
  wal_->Commit(40, kLargeCommitBytes);
  FillWals(1);
  EXPECT_EQ(Spares(), 0);
  FillWals(2);
  EXPECT_TRUE(wal_->IsPadded());
}

TEST_F(SpareTest, NoneFollowsASlowOrASmallWal) {
  Switch();
  for (int seconds = 0; seconds < 70; ++seconds) {
    wal_->Commit(2, 10000);
    kernel_.AdvanceClock(core::kSecondNanos);
  }
  for (int wals = 0; wals < 3; ++wals) {
    Switch();
    wal_->Commit(10, 10000);
  }
  EXPECT_EQ(wal_->Stats().zero_bytes, 0U);
}

TEST_F(SpareTest, NoneIsMadeWhereItIsNotWanted) {
  for (const char* options :
       {"max_flush_bytes=16K", "mode=off", "mode=fallocate", "mode=sparse",
        "guard_readers=false"}) {
    options_ = options;
    FillWals(2);
    EXPECT_EQ(Spares(), 0) << options;
    wal_.reset();
  }
}

TEST_F(SpareTest, WalOfCommitsThatDoNotGainIsCreatedAsOnStock) {
  options_ = "max_flush_bytes=16K";
  FillWals(1);
  std::atomic<int> renames{0};
  {
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.op == Op::kRename) ++renames;
      return proceed();
    });
    FillWals(1);
  }
  EXPECT_EQ(renames, 0);
  // It is still pre-sized if they shrink.
  EXPECT_TRUE(Eventually([&] {
    wal_->Commit(20);
    wal_->PassTime(core::kSecondNanos / 4);
    return wal_->IsPadded();
  }));
  ExpectClosesAsStock();
}

TEST_F(SpareTest, AutoGoesOnToCommitsOfAQuarterOfAMebibyte) {
  for (int wals = 0; wals < 3; ++wals) {
    Switch();
    wal_->Commit(34, 256 * kKiB);
  }
  EXPECT_TRUE(wal_->IsPadded());
}

TEST_F(SpareTest, StaysWithinTheBudgetAndGoesWhenTheDiskFills) {
  kernel_.free_bytes = 17 * kMiB;
  FillWals(2);
  EXPECT_EQ(Spares(), 0);
  kernel_.free_bytes = 64 * kMiB;
  Switch();
  wal_->Commit(4, kLargeCommitBytes);
  ASSERT_EQ(Spares(), 1);
  kernel_.free_bytes = 8 * kMiB;
  wal_->Commit(20, kLargeCommitBytes);
  EXPECT_EQ(Spares(), 0);
}

TEST_F(SpareTest, SlowCreationStallsNeitherACommitNorASwitch) {
  FillWals(1);
  std::promise<void> has_begun;
  std::promise<void> may_go_on;
  std::atomic<bool> is_first{true};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kFallocate && is_first.exchange(false)) {
      has_begun.set_value();
      may_go_on.get_future().wait();
    }
    return proceed();
  });
  Switch();
  for (int i = 0; i < kCommitsPerWal; ++i) {
    ASSERT_EQ(wal_->Append(kLargeCommitBytes), 0);
    ASSERT_EQ(wal_->Sync(), 0);
    if (i == 1) has_begun.get_future().wait();
  }
  Switch();
  old_wal_.reset();
  ASSERT_EQ(wal_->Append(kLargeCommitBytes), 0);
  EXPECT_FALSE(wal_->IsPadded());
  may_go_on.set_value();
  AwaitNoSpare();
}

TEST_F(SpareTest, PausedDatabaseGetsAStockWal) {
  FillWals(2);
  ASSERT_EQ(Spares(), 1);
  WriteFile(dir_ / core::kPauseFileName, "");
  Begin();
  EXPECT_FALSE(wal_->IsPadded());
  EXPECT_EQ(wal_->Stats().reason, "paused");
  const uint64_t zero_bytes = wal_->Stats().zero_bytes;
  wal_->PassTime(core::kSecondNanos);
  FillWals(5);
  EXPECT_EQ(wal_->Stats().zero_bytes, zero_bytes);
  ExpectClosesAsStock();
}

TEST_F(SpareTest, ReaderOfTheEmptyWalKeepsTheWal) {
  FillWals(2);
  Switch();
  core::ScopedFd reader;
  ASSERT_EQ(reader.Open(wal_->path(), O_RDONLY), 0);
  wal_->Commit(kCommitsPerWal, kLargeCommitBytes);
  EXPECT_TRUE(core::TextOf(core::ProcFdPath(reader.get())) == wal_->expected());
  EXPECT_EQ(Spares(), 0);
}

TEST_F(SpareTest, ReaderWhoseOpenEndsAfterTheSwitchGetsEachRecord) {
  for (const bool is_sealed : {false, true}) {
    FillWals(3);
    Switch();
    core::ScopedFd found;  // It has looked the name up, which raises no event.
    ASSERT_EQ(found.Open(wal_->path(), O_PATH), 0);
    wal_->Commit(3, kLargeCommitBytes);
    ASSERT_TRUE(wal_->IsPadded());
    if (is_sealed) ASSERT_EQ(wal_->writer().Seal(core::Reason::kOtherUse), 0);
    wal_->Commit(1, kLargeCommitBytes);
    EXPECT_EQ(FileSize(core::ProcFdPath(found.get())), 0U);

    core::ScopedFd reader;
    ASSERT_EQ(reader.Open(core::ProcFdPath(found.get()), O_RDONLY), 0);
    wal_->Commit(1, kLargeCommitBytes);
    EXPECT_TRUE(core::TextOf(core::ProcFdPath(reader.get())) ==
                wal_->expected());
  }
}

TEST_F(SpareTest, HardLinkToTheEmptyWalGetsItsRecords) {
  FillWals(2);
  Switch();
  std::filesystem::create_hard_link(wal_->path(), dir_ / "link");
  wal_->Commit(3, kLargeCommitBytes);
  EXPECT_TRUE(ReadFile(dir_ / "link") == wal_->expected());
}

TEST_F(SpareTest, ReaderBeforeTheFirstWriteKeepsItsZerosAndGetsEachRecord) {
  FillWals(2);
  Switch();
  core::ScopedFd reader;
  uint64_t size_bytes = 0;
  {
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      const ssize_t result = proceed();
      if (call.op == Op::kRename && call.new_path == wal_->path()) {
        reader = core::ScopedFd(open(call.new_path, O_RDONLY));
        size_bytes = FileSize(wal_->path());
      }
      return result;
    });
    wal_->Commit(3, kLargeCommitBytes);
  }
  ASSERT_GT(size_bytes, kWalBytes);
  wal_->AwaitMove();
  wal_->Commit(3, kLargeCommitBytes);
  const std::string fed = core::TextOf(core::ProcFdPath(reader.get()));
  ASSERT_GE(fed.size(), size_bytes + wal_->expected().size());
  EXPECT_TRUE(core::IsBlank(fed.substr(0, size_bytes)));
  const std::string last_bytes = wal_->expected().substr(3 * kBlockBytes);
  EXPECT_TRUE(fed.substr(fed.size() - last_bytes.size()) == last_bytes);
  // The reader may come again, so no zeros are spent on the next WAL.
  FillWals(1);
  EXPECT_EQ(Spares(), 0);
}

TEST_F(SpareTest, WalThatIsCreatedAheadOfTimeGetsTheSpareOfTheOneBeforeIt) {
  FillWals(2);
  Begin();
  Switch();
  for (int seconds = 0; seconds < 4; ++seconds) {
    old_wal_->Commit(kCommitsPerWal / 4, kLargeCommitBytes);
    old_wal_->PassTime(core::kSecondNanos);
    EXPECT_EQ(FileSize(wal_->path()), 0U);
  }
  wal_->Commit(1, kLargeCommitBytes);
  EXPECT_GT(FileSize(wal_->path()), kWalBytes);
}

TEST_F(SpareTest, SwitchGetsTheSpareThatTheBackgroundIsBehindWith) {
  FillWals(1);
  Begin();
  wal_->Commit(1, kLargeCommitBytes);
  const pid_t writer = gettid();
  std::atomic<bool> is_switching{false};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.WritesZeros() && gettid() != writer) {
      EXPECT_TRUE(Eventually([&] { return is_switching && IsAsleep(writer); }));
    }
    return proceed();
  });
  for (int i = 0; i < kCommitsPerWal; ++i) {
    ASSERT_EQ(wal_->Append(kLargeCommitBytes), 0);
    ASSERT_EQ(wal_->Sync(), 0);
  }
  Switch();
  is_switching = true;
  ASSERT_EQ(wal_->Append(kLargeCommitBytes), 0);
  EXPECT_TRUE(wal_->IsPadded());
}

TEST_F(SpareTest, WalThatBeganInOneGivesItsRoomBackWhenTheDiskFills) {
  for (int wals = 0; wals < 2; ++wals) {
    Switch();
    wal_->Commit(40, 256 * kKiB);
  }
  Begin();
  ASSERT_TRUE(wal_->IsPadded());
  kernel_.free_bytes = 8 * kMiB;
  wal_->Commit(17, 256 * kKiB);
  EXPECT_FALSE(wal_->IsPadded());
  EXPECT_EQ(Spares(), 0);
}

TEST_F(SpareTest, ChildGoesOnInTheSpareThatItsParentBegan) {
  FillWals(2);
  Switch();
  int go[2];
  ASSERT_EQ(pipe(go), 0);
  const pid_t child = Fork([&] {
    char byte = 0;
    ASSERT_EQ(read(go[0], &byte, 1), 1);
    wal_->log().Add(std::string(kLargeCommitBytes, 'a'));
    ASSERT_EQ(wal_->Append(100), 0);
    ExpectClosesAsStock();
  });
  wal_->Commit(1, kLargeCommitBytes);
  EXPECT_TRUE(wal_->IsPadded());
  ASSERT_EQ(write(go[1], "g", 1), 1);
  EXPECT_EQ(WaitFor(child), 0);
  for (const int fd : go) close(fd);
}

TEST_F(SpareTest, ChildDoesNotKeepIt) {
  FillWals(2);
  const pid_t child = fork();
  if (child == 0) _exit(Spares());
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  Begin();
  EXPECT_TRUE(wal_->IsPadded());
}

// A descriptor that outlived the database would keep its volume busy.
class CloseTest : public SpareTest {
 protected:
  // Closes the WAL while the background is in the first call that `is_held`
  // picks after `start`. That call goes on once the close waits for it.
  void ExpectCloseWaitsFor(const std::function<bool(const Call&)>& is_held,
                           const std::function<void()>& start) {
    const pid_t writer = gettid();
    std::atomic<bool> has_begun{false};
    std::atomic<bool> is_closing{false};
    std::atomic<bool> has_looked{false};
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (gettid() != writer && is_held(call) && !has_begun.exchange(true)) {
        EXPECT_TRUE(Eventually(
            [&] { return has_looked || (is_closing && IsNapping(writer)); }));
      }
      return proceed();
    });
    start();
    ASSERT_TRUE(Eventually([&] { return has_begun.load(); }));
    is_closing = true;
    wal_.reset();
    EXPECT_EQ(OpenFilesAt(dir_.path()), OpenFiles());
    has_looked = true;
  }
};

TEST_F(CloseTest, WaitsForTheBackgroundToLeaveAMove) {
  options_ = "mode=zeros";
  Switch();
  wal_->Commit(1);
  ReadFile(wal_->path());
  wal_->Commit(1);
  ExpectCloseWaitsFor(
      [](const Call& call) {
        return call.op == Op::kOpen && (call.flags & O_TMPFILE) == O_TMPFILE;
      },
      [&] { kernel_.AdvanceClock(core::kIdleNanos); });
}

TEST_F(CloseTest, WaitsForASpareThatCameTooLate) {
  FillWals(1);
  ExpectCloseWaitsFor(
      [](const Call& call) { return call.op == Op::kFallocate; },
      [&] {
        Switch();
        for (int i = 0; i < 2; ++i) {
          ASSERT_EQ(wal_->Append(kLargeCommitBytes), 0);
          ASSERT_EQ(wal_->Sync(), 0);
        }
        ASSERT_TRUE(Eventually([&] { return Spares() > 0; }));
        Switch();
        old_wal_.reset();
        ASSERT_EQ(wal_->Append(kLargeCommitBytes), 0);
      });
}

TEST_F(CloseTest, DeletesTheSpareWhileAnotherDatabaseHasTheWorker) {
  FillWals(2);
  ASSERT_EQ(Spares(), 1);
  const ScratchDir other_dir;
  TestWal other(other_dir / "1.log", "mode=zeros");
  const pid_t writer = gettid();
  std::atomic<bool> is_held{false};
  std::atomic<bool> has_looked{false};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (gettid() != writer && call.WritesZeros() && !is_held.exchange(true)) {
      EXPECT_TRUE(Eventually([&] { return has_looked.load(); }));
    }
    return proceed();
  });
  ASSERT_TRUE(Eventually([&] {
    EXPECT_EQ(other.Append(100), 0);
    EXPECT_EQ(other.Sync(), 0);
    return is_held.load();
  }));
  wal_.reset();
  EXPECT_EQ(OpenFilesAt(dir_ / ""), OpenFiles());
  has_looked = true;
}

TEST_F(CloseTest, DeletesTheSpareOfAWalThatStayedEmpty) {
  FillWals(2);
  Switch();
  ASSERT_EQ(Spares(), 1);
  Switch();
  old_wal_.reset();
  wal_.reset();
  EXPECT_EQ(OpenFilesAt(dir_.path()), OpenFiles());
}

TEST_F(CloseTest, DeletesTheSpareOfAWalThatCouldNotBeCreated) {
  FillWals(2);
  std::filesystem::create_directory(dir_ / "99.log");
  ASSERT_THROW(TestWal(dir_ / "99.log"), std::runtime_error);
  ASSERT_EQ(Spares(), 1);
  wal_.reset();
  EXPECT_EQ(OpenFilesAt(dir_.path()), OpenFiles());
}

class SwitchTest : public SpareTest {
 protected:
  SwitchTest() { FillWals(3); }

  // The syncs and truncations that this thread makes in `action`.
  std::string CallsOf(const std::function<void()>& action) {
    std::string calls;
    const std::thread::id writer = std::this_thread::get_id();
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (std::this_thread::get_id() != writer) return proceed();
      if (call.op == Op::kFtruncate) calls += "truncate ";
      if (call.op == Op::kFdatasync) calls += "fdatasync ";
      if (call.op == Op::kFsync) calls += "fsync ";
      return proceed();
    });
    action();
    return calls;
  }
};

TEST_F(SwitchTest, WritersWaitForOneSyncAsOnStock) {
  EXPECT_EQ(CallsOf([&] {
              Switch();
              ASSERT_EQ(wal_->writer().Reserve(0, 2 * kWalBytes), 0);
              wal_->Commit(2, kLargeCommitBytes);
            }),
            "fsync fdatasync ");
  EXPECT_TRUE(Eventually([&] { return !old_wal_->IsPadded(); }));
  EXPECT_TRUE(PeekFile(old_wal_->path()) == old_wal_->expected());
}

TEST_F(SwitchTest, EmptyFileThatASpareReplacedSoonGivesItsRoomBack) {
  for (const bool is_read : {false, true}) {
    FillWals(2);
    Switch();
    const core::FileId empty = wal_->writer().descriptor().id();
    const auto is_held = [&] {
      const std::filesystem::directory_iterator entries("/proc/self/fd");
      return std::any_of(begin(entries), end(entries), [&](const auto& entry) {
        return core::IsOpenOn(std::stoi(entry.path().filename()), empty);
      });
    };
    ASSERT_EQ(wal_->writer().Reserve(0, 2 * kWalBytes), 0);
    wal_->Commit(1, kLargeCommitBytes);
    ASSERT_TRUE(wal_->IsPadded());
    ASSERT_TRUE(is_held());
    if (is_read) ReadFile(wal_->path());
    wal_->PassTime(0);
    kernel_.AdvanceClock(core::kIdleNanos);
    EXPECT_TRUE(Eventually([&] { return !is_held(); })) << is_read;
  }
}

// A mirror is written beside the WAL, so it would cost more than it spares.
TEST_F(SpareTest, PlainWalOfLargeCommitsGetsNoMirror) {
  FillWals(1);
  core::ScopedFd mirror;
  wal_->writer().OpenMirror(O_RDONLY, &mirror);
  EXPECT_LT(mirror.get(), 0);

  FillWals(2);
  ASSERT_TRUE(wal_->IsPadded());
  wal_->writer().OpenMirror(O_RDONLY, &mirror);
  EXPECT_GE(mirror.get(), 0);
}

// A mirror would end where prewal's own writes do.
TEST_F(SpareTest, PlainWalThatAWriteHasBypassedGetsNoMirror) {
  options_ = "guard_readers=false";
  Switch();
  wal_->Commit(1);
  ASSERT_FALSE(wal_->IsPadded());
  ASSERT_EQ(write(wal_->writer().descriptor().number(), "raw", 3), 3);
  core::ScopedFd mirror;
  wal_->writer().OpenMirror(O_RDONLY, &mirror);
  EXPECT_LT(mirror.get(), 0);
}

// As LevelDB does.
TEST_F(SwitchTest, OldWalThatIsClosedAtOnceIsTrimmedButNotSynced) {
  Switch();
  EXPECT_EQ(CallsOf([&] { old_wal_.reset(); }), "truncate ");
}

TEST_F(SwitchTest, LastWalsTrimIsSynced) {
  EXPECT_EQ(CallsOf([&] { wal_.reset(); }), "truncate fdatasync ");
}

TEST_F(SwitchTest, LastWalsTrimIsSyncedBesideOneThatWasCreatedAheadOfTime) {
  Begin();
  Switch();
  old_wal_->Commit(2, kLargeCommitBytes);
  EXPECT_EQ(CallsOf([&] { old_wal_.reset(); }), "truncate fdatasync ");
}

TEST_F(SwitchTest, UnsyncedRecordsOfTheOldWalAreSyncedFirst) {
  ASSERT_EQ(wal_->Append(100), 0);
  Switch();
  EXPECT_EQ(CallsOf([&] { ASSERT_EQ(wal_->Append(100), 0); }),
            "fdatasync truncate ");
}

TEST_F(SwitchTest, OldWalIsDurablyTrimmedForOneThatTheEngineWritesItself) {
  EXPECT_EQ(CallsOf([&] {
              ASSERT_EQ(core::ForwardNewWal(dir_ / "99.log",
                                            core::Reason::kRecycled, nullptr),
                        0);
            }),
            "truncate fdatasync ");
}

// With track_and_verify_wals, a WAL begins with a record of type 130.
TEST_F(SwitchTest, OldWalIsDurablyTrimmedBeforeItsSizeIsRecorded) {
  std::string record =
      core::EncodeFragment(core::Role::kWhole, std::nullopt, "predecessor");
  record[6] = static_cast<char>(130);
  for (const bool was_retired : {false, true}) {
    Switch();
    if (was_retired) {
      ASSERT_EQ(old_wal_->writer().Retire(/*is_forwarded=*/false), 0);
      old_wal_->PassTime(0);
    }
    const std::string calls =
        CallsOf([&] { ASSERT_EQ(wal_->Write(record), 0); });
    EXPECT_EQ(
        calls.rfind(was_retired ? "fdatasync " : "truncate fdatasync ", 0), 0U)
        << calls;
    EXPECT_FALSE(old_wal_->IsPadded());
    FillWals(4);
  }
}

}  // namespace
}  // namespace prewal::test
