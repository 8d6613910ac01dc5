// Other programs that open a live WAL: the skip, the move and the feeding.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <list>
#include <thread>

#include "env/core/format/skip.h"
#include "env/core/live/live_table.h"
#include "env/core/os/names.h"
#include "env/core/os/paths.h"
#include "env/core/wal_reader.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;
using core::kMiB;
using core::kSecondNanos;
using testing::IsSubstring;

// Holds a file open, as an archiver or a secondary does.
class Holder {
 public:
  explicit Holder(const std::string& path) {
    EXPECT_EQ(file_.Open(path, O_RDONLY | O_NONBLOCK), 0);
  }

  std::string Bytes() const {
    struct stat status {};
    EXPECT_EQ(fstat(file_.get(), &status), 0);
    std::string bytes(status.st_size, '\0');
    EXPECT_EQ(pread(file_.get(), bytes.data(), bytes.size(), 0),
              status.st_size);
    return bytes;
  }

 private:
  core::ScopedFd file_;
};

// What a reader must have, if it found `seen` when the log ended at `end`.
std::string WithSkip(const std::string& seen, size_t end,
                     const std::string& log) {
  const core::Stretched stretched = core::Stretch(end, log.substr(end)).value();
  return seen + stretched.bytes + log.substr(end + stretched.replaced_bytes);
}

size_t OpenDescriptors() { return OpenFilesAt("").size(); }

bool IsExchange(const Call& call) {
  return call.op == Op::kRename && call.flags == core::kRenameExchange;
}

class MoveTest : public CoreTest {
 protected:
  MoveTest() { kernel_.StopClock(); }

  // Has `action` run just after the first call that `is_it` picks.
  Hook After(const std::function<bool(const Call&)>& is_it,
             const std::function<void()>& action) {
    return [this, is_it, action](Call& call, const Proceed& proceed) {
      const ssize_t result = proceed();
      if (is_it(call) && !has_acted_.exchange(true)) action();
      return result;
    };
  }

  void ExpectStock(const TestWal& wal) {
    EXPECT_TRUE(PeekFile(wal.path()) == wal.expected());
    EXPECT_FALSE(std::filesystem::exists(core::DraftOf(wal.path())));
  }

  std::atomic<bool> has_acted_{false};
};

TEST_F(MoveTest, WriteThatBypassesAMoveIsKept) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  ReadFile(path_);
  wal.Commit(1);
  const ScopedHook hook(
      kernel_, After([](const Call& call) { return call.op == Op::kLink; },
                     [&] {
                       EXPECT_EQ(write(wal.writer().descriptor().number(),
                                       wal.log().Add(100).data(), 107),
                                 107);
                     }));
  EXPECT_EQ(wal.writer().Seal(core::Reason::kOtherUse), EAGAIN);
  EXPECT_EQ(wal.writer().Seal(core::Reason::kOtherUse), 0);
  EXPECT_EQ(wal.Sync(), 0);
  ExpectStock(wal);
}

TEST_F(MoveTest, ReaderKeepsItsFileAndTheWalGoesOnAsStock) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(300);
  const size_t end = wal.expected().size();
  const Holder reader(path_);
  const std::string seen = reader.Bytes();
  wal.Commit(300);
  EXPECT_EQ(wal.Stats().reason, "being_read");
  EXPECT_TRUE(PeekFile(path_) == WithSkip(seen, end, wal.expected()));

  wal.AwaitMove();
  ExpectStock(wal);
  wal.Commit(300);
  EXPECT_TRUE(wal.Stats().presizing);
  EXPECT_TRUE(reader.Bytes() == WithSkip(seen, end, wal.expected()));
  ASSERT_EQ(wal.writer().Close(), 0);
  ExpectStock(wal);
  EXPECT_EQ(wal.Stats().lease_breaks, 1U);
}

TEST_F(MoveTest, FileHasNoHoleWhereExtentsAreFragile) {
  TestWal wal(path_, "mode=zeros");
  if (!wal.writer().volume().needs_dense_files) {
    GTEST_SKIP() << "this file system has a journal";
  }
  wal.Commit(30, 70000);
  const core::ScopedFd reader(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  wal.Commit(1);
  EXPECT_EQ(lseek(reader.get(), 0, SEEK_HOLE), FileSize(path_));
}

TEST_F(MoveTest, QuietWalStaysAsItsReaderFoundIt) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const std::string seen = ReadFile(path_);
  const uint64_t inode = InodeOf(path_);
  for (int i = 0; i < 3; ++i) wal.PassTime(10 * kSecondNanos);
  EXPECT_EQ(InodeOf(path_), inode);
  EXPECT_TRUE(PeekFile(path_) == seen);
}

TEST_F(MoveTest, EverySealMovesAnOpenedWalFirst) {
  for (const bool has_skipped : {false, true}) {
    const ScratchDir dir;
    TestWal wal(dir / "1.log", "mode=zeros");
    wal.Commit(3);
    const size_t end = wal.expected().size();
    const Holder reader(wal.path());
    const std::string seen = reader.Bytes();
    if (has_skipped) wal.Commit(1);
    ASSERT_EQ(wal.writer().Seal(core::Reason::kOtherUse), 0);
    ExpectStock(wal);
    wal.Commit(2);
    ExpectStock(wal);
    EXPECT_TRUE(reader.Bytes() == WithSkip(seen, end, wal.expected()));
  }
}

TEST_F(MoveTest, WalIsLiveUntilTheMoveOfItsSealHasEnded) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const Holder reader(path_);
  const ScopedHook hook(
      kernel_,
      After(
          [&](const Call& call) {
            return call.IsSync() && wal.writer().is_sealed();
          },
          [&] {
            EXPECT_TRUE(core::FindLive(wal.writer().descriptor().id()));
          }));
  ASSERT_EQ(wal.writer().Seal(core::Reason::kOtherUse), 0);
  EXPECT_TRUE(has_acted_);
}

TEST_F(MoveTest, ManyReadersDoNotMakeThePaddingGrowWithoutBound) {
  TestWal wal(path_, "mode=zeros;prealloc_bytes=16M");
  std::vector<uint64_t> padding_bytes;
  for (int visit = 0; visit < 5; ++visit) {
    wal.Commit(1);
    ASSERT_TRUE(wal.Stats().presizing);
    padding_bytes.push_back(FileSize(path_) - wal.expected().size());
    static_cast<void>(Holder(path_));
    wal.Commit(1);
    wal.AwaitMove();
    wal.PassTime(600 * kSecondNanos);
  }
  EXPECT_LE(padding_bytes.back(), 16 * kMiB + kBlockBytes);
}

TEST_F(MoveTest, EngineIsToldNoSizeOfASkippedFile) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  ReadFile(path_);
  wal.Commit(3);
  uint64_t size_bytes = 0;
  ASSERT_EQ(core::ShownSize(path_, &size_bytes), 0);
  EXPECT_EQ(size_bytes, wal.expected().size());
  ExpectStock(wal);
}

TEST_F(MoveTest, TruncationMovesASkippedWalFirst) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  ReadFile(path_);
  wal.Commit(1);
  const std::string kept = wal.expected();
  wal.Commit(1);
  ASSERT_EQ(wal.writer().Truncate(kept.size()), 0);
  EXPECT_TRUE(ReadFile(path_) == kept);
}

TEST_F(MoveTest, ReaderInThisProcessSeesNoSkip) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  std::unique_ptr<core::WalReader> reader;
  ASSERT_EQ(core::WalReader::Open(path_, &reader), 0);
  ReadFile(path_);
  wal.Commit(3, 50000);
  std::string bytes;
  for (size_t count = 1; count > 0;) {
    char piece[1000];
    ASSERT_EQ(reader->Read(sizeof piece, piece, &count), 0);
    bytes.append(piece, count);
  }
  EXPECT_TRUE(bytes == wal.expected());
  EXPECT_TRUE(wal.IsPadded());
}

TEST_F(MoveTest, WalThatWasOpenedWhilePlainMovesBeforeItIsPadded) {
  TestWal wal(path_);
  wal.Commit(5);
  const Holder reader(path_);
  wal.Commit(40);
  EXPECT_FALSE(wal.IsPadded());
  EXPECT_EQ(wal.Stats().reason, "being_read");
  wal.PassTime(core::kLeftAloneNanos);
  wal.Commit(3);
  EXPECT_TRUE(wal.IsPadded());
  EXPECT_TRUE(reader.Bytes() == wal.expected());
}

TEST_F(MoveTest, FrequentReaderCostsAtMostTwoMoves) {
  for (const uint64_t gap_millis : {50, 700, 1500}) {
    const ScratchDir dir;
    TestWal wal(dir / "1.log", "mode=zeros");
    wal.Commit(1);
    std::atomic<int> moves{0};
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (IsExchange(call)) ++moves;
      return proceed();
    });
    for (uint64_t millis = 0; millis < 12000; millis += 50) {
      if (millis % gap_millis == 0) ReadFile(wal.path());
      wal.Commit(1);
      wal.PassTime(50 * core::kMillisecondNanos);
    }
    EXPECT_LE(moves, 2) << gap_millis;
    EXPECT_FALSE(wal.IsPadded());
    for (int i = 0; i < 2; ++i) {
      wal.PassTime(4 * kSecondNanos);
      wal.Commit(3);
    }
    EXPECT_TRUE(wal.IsPadded());
  }
}

TEST_F(MoveTest, ReaderEveryFiveSecondsLeavesMostSyncsPresized) {
  TestWal wal(path_);
  for (int millis = 1; millis <= 20000; millis += 20) {
    if (millis % 5000 == 1001) ReadFile(path_);
    wal.Commit(1);
    wal.PassTime(20 * core::kMillisecondNanos);
  }
  EXPECT_EQ(wal.Stats().lease_breaks, 4U);
  EXPECT_GE(wal.Stats().presized_syncs, 800U);
}

TEST_F(MoveTest, ListingCostsNothingAndPutsOffWhatShrinksTheFile) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const uint64_t inode = InodeOf(path_);
  for (int i = 0; i < 10; ++i) {
    WalsIn(dir_.path());
    wal.PassTime(kSecondNanos);
    ASSERT_TRUE(wal.IsPadded());
  }
  wal.Commit(1);
  EXPECT_TRUE(wal.Stats().presizing);
  EXPECT_EQ(InodeOf(path_), inode);

  ReadFile(path_);
  wal.Commit(1);
  for (int tenths = 1; tenths <= 15; ++tenths) {
    ASSERT_EQ(InodeOf(path_), inode);
    WalsIn(dir_.path());
    wal.PassTime(kSecondNanos / 10);
  }
  ExpectStock(wal);
}

TEST_F(MoveTest, OpenOfCurrentCountsAsNotice) {
  WriteFile(dir_ / "CURRENT", "MANIFEST-000001\n");
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const size_t end = wal.expected().size();
  const std::string seen = PeekFile(path_);
  ReadFile(dir_ / "CURRENT");
  wal.Commit(1);
  EXPECT_TRUE(PeekFile(path_) == WithSkip(seen, end, wal.expected()));
}

TEST_F(MoveTest, ReaderThatMayHaveMissedAWriteGetsALoneFragment) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  std::optional<Holder> reader;
  const ScopedHook hook(
      kernel_, After([](const Call& call) { return call.op == Op::kPwrite; },
                     [&] {
                       reader.emplace(path_);
                       kernel_.AdvanceClock(core::kMillisecondNanos);
                     }));
  ASSERT_EQ(wal.Append(100), 0);
  ExpectStock(wal);
  const std::string ended = reader->Bytes();
  EXPECT_EQ(ended.substr(core::RoundDown(ended.size(), kBlockBytes)),
            core::LoneLastFragment());
  wal.Commit(3);
  EXPECT_TRUE(reader->Bytes() == ended);
}

TEST_F(MoveTest, ReaderInDoubtGetsNothingBehindItsGapIfTheMoveFails) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  std::optional<Holder> reader;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite && !reader) {
      reader.emplace(path_);
      kernel_.AdvanceClock(core::kMillisecondNanos);
    }
    return call.op == Op::kLink ? Fail(EMFILE) : proceed();
  });
  const uint64_t size_bytes = FileSize(path_);
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(wal.Append(100), 0);
    EXPECT_EQ(wal.Sync(), EMFILE);
  }
  EXPECT_EQ(FileSize(path_), size_bytes);
}

TEST_F(MoveTest, FileThatTheDiskMayCallTheWalGetsNoLoneFragment) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const uint64_t size_bytes = FileSize(path_);
  std::optional<Holder> reader;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite && !reader) {
      reader.emplace(path_);
      kernel_.AdvanceClock(core::kMillisecondNanos);
    }
    has_acted_ = has_acted_ || IsExchange(call);
    return has_acted_ && call.op == Op::kFsync ? Fail(EIO) : proceed();
  });
  EXPECT_EQ(wal.Append(100), 0);
  EXPECT_EQ(wal.Sync(), EIO);
  EXPECT_EQ(reader->Bytes().size(), size_bytes);
}

TEST_F(MoveTest, ReaderOfASealedWalDoesNotKeepTheNextPlain) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const Holder reader(path_);
  ASSERT_EQ(wal.writer().Seal(core::Reason::kOtherUse), 0);
  TestWal next(dir_ / "000009.log", "mode=zeros");
  wal.PassTime(core::kSecondNanos);
  ReadFile(path_);
  wal.PassTime(0);
  next.Commit(1);
  EXPECT_TRUE(next.IsPadded());
}

TEST_F(MoveTest, StallAroundTheWriteLeavesNoDoubt) {
  for (const bool stalls_after_write : {false, true}) {
    const ScratchDir dir;
    WriteFile(dir / "CURRENT", "");
    TestWal wal(dir / "1.log", "mode=zeros");
    wal.Commit(3);
    std::optional<Holder> reader;
    const std::thread::id writer = std::this_thread::get_id();
    const auto come = [&] {
      ReadFile(dir / "CURRENT");
      reader.emplace(wal.path());
      kernel_.AdvanceClock(5 * core::kMillisecondNanos);
    };
    bool has_written = false;
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (std::this_thread::get_id() != writer || reader) return proceed();
      const bool is_check = call.op == Op::kQueuedBytes;
      if (is_check && has_written) come();
      const ssize_t result = proceed();
      if (is_check && !stalls_after_write) come();
      if (call.op == Op::kPwrite) {
        has_written = true;
        kernel_.AdvanceClock(10 * core::kMicrosecondNanos);
      }
      return result;
    });
    wal.Commit(2);
    const std::string bytes = reader->Bytes();
    EXPECT_EQ(bytes.substr(bytes.size() - 100),
              wal.expected().substr(wal.expected().size() - 100));
  }
}

TEST_F(MoveTest, CommitsDoNotFeedAFileThatNobodyHolds) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ReadFile(path_);
  wal.Commit(1);
  wal.AwaitMove();
  wal.PassTime(kSecondNanos);
  const std::thread::id writer = std::this_thread::get_id();
  int writes = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite && !call.WritesZeros() &&
        std::this_thread::get_id() == writer) {
      ++writes;
    }
    return proceed();
  });
  wal.Commit(10);
  EXPECT_EQ(writes, 10);
}

TEST_F(MoveTest, GainReturnsAfterAGapThatDidNotPay) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(40, 50000);
  for (const int commits_per_second : {1, 20, 20}) {
    ReadFile(path_);
    for (int i = 0; i < 5 * commits_per_second; ++i) {
      wal.Commit(1);
      wal.PassTime(kSecondNanos / commits_per_second);
    }
  }
  EXPECT_TRUE(wal.Stats().presizing);
}

TEST_F(MoveTest, NoCopyIsBegunThatWouldFillTheDisk) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  ReadFile(path_);
  wal.Commit(1);
  kernel_.free_bytes = kMiB;
  {
    const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
      EXPECT_NE(call.op, Op::kPwrite);
      return proceed();
    });
    for (int i = 0; i < 3; ++i) wal.PassTime(kSecondNanos);
    uint64_t size_bytes = 0;
    EXPECT_EQ(core::ShownSize(path_, &size_bytes), ENOSPC);
  }
  kernel_.free_bytes = core::kNever;
  wal.AwaitMove();
}

TEST_F(MoveTest, WorksWithFewDescriptors) {
  EXPECT_EQ(WaitFor(Fork([&] {
              const rlimit limit = {32, 32};
              ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
              TestWal wal(path_, "mode=zeros");
              wal.Commit(1);
              ReadFile(path_);
              wal.Commit(1);
              wal.AwaitMove();
            })),
            0);
}

TEST_F(MoveTest, RecordOfAnUnknownTypeEndsPaddingAndIsNeverSkippedTo) {
  for (const bool is_opened : {false, true}) {
    const ScratchDir dir;
    TestWal wal(dir / "1.log", "mode=zeros");
    wal.Commit(3);
    if (is_opened) ReadFile(wal.path());
    std::string record = wal.log().Add(100);
    record[6] = 20;
    ASSERT_EQ(wal.Write(record), 0);
    EXPECT_EQ(wal.Stats().reason, "not_a_log");
    EXPECT_FALSE(wal.IsPadded());
  }
}

TEST_F(MoveTest, ReaderThatCannotHaveComeSoFarIsInNoDoubt) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  std::optional<Holder> reader;
  const ScopedHook hook(
      kernel_, After([](const Call& call) { return call.op == Op::kPwrite; },
                     [&] { reader.emplace(path_); }));
  wal.Commit(1);
  const size_t end = wal.expected().size();
  const std::string seen = reader->Bytes();
  wal.Commit(1);
  EXPECT_TRUE(reader->Bytes() == WithSkip(seen, end, wal.expected()));
}

TEST_F(MoveTest, SkipNeverFallsInsideARecord) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const size_t first_bytes = kBlockBytes - wal.expected().size();
  const std::string record = wal.log().Add(40000);
  ASSERT_EQ(wal.Write(record.substr(0, first_bytes)), 0);
  ReadFile(path_);
  kernel_.AdvanceClock(core::kMillisecondNanos);
  ASSERT_EQ(wal.Write(record.substr(first_bytes)), 0);
  ExpectStock(wal);
}

TEST_F(MoveTest, HeaderThatComesAloneGoesToTheCopy) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const size_t end = wal.expected().size();
  const Holder reader(path_);
  const std::string seen = reader.Bytes();
  const std::string record = wal.log().Add(700);
  ASSERT_EQ(wal.Write(record.substr(0, 7)), 0);
  ASSERT_EQ(wal.Write(record.substr(7)), 0);
  ExpectStock(wal);
  EXPECT_TRUE(reader.Bytes() == WithSkip(seen, end, wal.expected()));
}

TEST_F(MoveTest, TrimThatWasSeenIsUndone) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const size_t end = wal.expected().size();
  const std::string seen = PeekFile(path_);
  std::optional<Holder> reader;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kFtruncate && !reader) reader.emplace(path_);
    return proceed();
  });
  for (int i = 0; i < 2; ++i) wal.PassTime(core::kIdleNanos);
  ASSERT_TRUE(reader);
  wal.Commit(1);
  EXPECT_TRUE(reader->Bytes() == WithSkip(seen, end, wal.expected()));
}

TEST_F(MoveTest, CommitsGoOnWhileTheBulkIsCopied) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(20, 50000);
  ReadFile(path_);
  wal.Commit(1);
  const ScopedHook hook(
      kernel_,
      After([](const Call& call) { return call.op == Op::kSyncFileRange; },
            [&] {
              std::async(std::launch::async, [&] {
                EXPECT_EQ(wal.Append(70000), 0);
                EXPECT_EQ(wal.Sync(), 0);
              }).get();
            }));
  wal.AwaitMove();
  EXPECT_TRUE(has_acted_);
  ExpectStock(wal);
}

TEST_F(MoveTest, FailedMoveLosesNothingAndFailsASwitchUntilOneSucceeds) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const size_t end = wal.expected().size();
  const std::string seen = ReadFile(path_);
  TestWal next(dir_ / "000009.log", "mode=zeros");
  const std::string record = next.log().Add(100);
  {
    const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
      return IsExchange(call) ? Fail(ENOSPC) : proceed();
    });
    wal.Commit(1);
    for (int i = 0; i < 3; ++i) wal.PassTime(kSecondNanos);
    wal.Commit(3);
    EXPECT_EQ(wal.Stats().reason, "cannot_move");
    EXPECT_PRED_FORMAT2(IsSubstring, "cannot replace", wal.InfoLog());
    EXPECT_EQ(next.Write(record), ENOSPC);
    // What comes before a link or a rename.
    EXPECT_EQ(core::SealIfLive(path_, core::Reason::kOtherUse), ENOSPC);
    EXPECT_TRUE(PeekFile(path_) == WithSkip(seen, end, wal.expected()));
  }
  EXPECT_EQ(next.Write(record), 0);
  ExpectStock(wal);
}

TEST_F(MoveTest, NoWriteIsAcknowledgedIfAFailedMoveCannotBeUndone) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  ReadFile(path_);
  wal.Commit(1);
  const std::string file = PeekFile(path_);
  {
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (IsExchange(call)) has_acted_ = true;
      return has_acted_ && (IsExchange(call) || call.op == Op::kDup3)
                 ? Fail(EIO)
                 : proceed();
    });
    EXPECT_EQ(wal.writer().Seal(core::Reason::kOtherUse), EIO);
  }
  for (int i = 0; i < 3; ++i) {
    EXPECT_NE(wal.Append(100), 0);
    wal.PassTime(10 * kSecondNanos);
  }
  static_cast<void>(wal.writer().Close());
  EXPECT_TRUE(PeekFile(path_) == file);
}

TEST_F(MoveTest, NothingIsPaddedWhereAReaderCouldNotBeServed) {
  const std::pair<Op, std::string> cases[] = {{Op::kAddWatch, "no_watch"},
                                              {Op::kLink, "cannot_move"},
                                              {Op::kRename, "cannot_move"}};
  for (const auto& [op, reason] : cases) {
    const ScratchDir dir;
    const ScopedHook hook(kernel_,
                          [op = op](Call& call, const Proceed& proceed) {
                            return call.op == op ? Fail(EPERM) : proceed();
                          });
    TestWal wal(dir / "1.log", "mode=zeros");
    wal.Commit(3);
    EXPECT_EQ(wal.Stats().reason, reason);
    ExpectStock(wal);
    const std::filesystem::directory_iterator all(dir.path());
    EXPECT_EQ(std::distance(begin(all), end(all)), 1);
  }
}

TEST_F(MoveTest, CopyHasTheOwnerModeAndAttributes) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ASSERT_EQ(chmod(path_.c_str(), 0604), 0);
  const bool has_owner = chown(path_.c_str(), 123, 456) == 0;
  const bool has_attribute = setxattr(path_.c_str(), "user.a", "b", 1, 0) == 0;
  const uint64_t inode = InodeOf(path_);
  ReadFile(path_);
  ASSERT_EQ(wal.writer().Close(), 0);
  struct stat status {};
  ASSERT_EQ(stat(path_.c_str(), &status), 0);
  EXPECT_NE(status.st_ino, inode);
  EXPECT_EQ(status.st_mode & 0777, 0604U);
  EXPECT_EQ(status.st_uid == 123 && status.st_gid == 456, has_owner);
  EXPECT_EQ(getxattr(path_.c_str(), "user.a", nullptr, 0) == 1, has_attribute);
}

TEST_F(MoveTest, FollowsADirectoryThatWasRenamed) {
  std::filesystem::create_directory(dir_ / "old");
  TestWal wal(dir_ / "old/1.log", "mode=zeros");
  wal.Commit(1);
  std::filesystem::rename(dir_ / "old", dir_ / "new");
  ReadFile(dir_ / "new/1.log");
  wal.Commit(1);
  ASSERT_EQ(wal.writer().Close(), 0);
  EXPECT_EQ(ReadFile(dir_ / "new/1.log"), wal.expected());
}

TEST_F(MoveTest, DeletedWalIsNotBroughtBack) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ReadFile(path_);
  wal.Commit(1);
  std::filesystem::remove(path_);
  EXPECT_EQ(wal.writer().Close(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(dir_.path()));
}

TEST_F(MoveTest, FileIsFedUntilNobodyCanReadItAndThenLetGo) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const size_t at_rest = OpenDescriptors();
  const std::string link = dir_ / "link";
  std::filesystem::create_hard_link(path_, link);
  std::optional<Holder> reader(path_);
  wal.Commit(1);
  wal.AwaitMove();
  const auto is_still_fed = [&] {
    for (int i = 0; i < 3; ++i) wal.PassTime(2 * kSecondNanos);
    return OpenDescriptors() > at_rest + (reader ? 1 : 0);
  };
  reader.reset();
  EXPECT_TRUE(is_still_fed());
  reader.emplace(link);
  std::filesystem::remove(link);
  EXPECT_TRUE(is_still_fed());
  reader.reset();
  EXPECT_FALSE(is_still_fed());
}

TEST_F(MoveTest, SkipBringsOnNoSignalAtTheFileSizeLimit) {
  EXPECT_EQ(WaitFor(Fork([&] {
              const rlimit limit = {kMiB, kMiB};
              ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
              TestWal wal(path_, "mode=zeros");
              wal.Commit(1);
              const Holder reader(path_);
              wal.Commit(104, 10000);
              ExpectStock(wal);
            })),
            0);
}

TEST_F(MoveTest, EventsThatTheKernelDroppedCountAsAnOpen) {
  const ScratchDir other_dir;
  TestWal wal(path_, "mode=zeros");
  const TestWal first(other_dir / "1.log");
  const TestWal second(other_dir / "2.log");
  wal.Commit(1);
  const size_t end = wal.expected().size();
  const std::string seen = PeekFile(path_);
  {
    // Nobody can collect them meanwhile.
    const core::MutexLock lock(&core::table_mutex);
    const uint32_t limit =
        std::stoul(core::TextOf("/proc/sys/fs/inotify/max_queued_events"));
    for (uint32_t i = 0; i <= limit; ++i) {
      const Holder reader((i % 2 == 0 ? first : second).path());
    }
    const Holder reader(path_);
  }
  wal.Commit(1);
  EXPECT_TRUE(PeekFile(path_) == WithSkip(seen, end, wal.expected()));
}

TEST_F(MoveTest, DraftsThatACrashLeftAreRemoved) {
  const std::string draft = core::DraftOf(dir_ / "000003.log");
  WriteFile(draft, "old");
  WriteFile(dir_ / "notes.prewal-tmp", "not ours");
  const TestWal wal(path_);
  EXPECT_FALSE(std::filesystem::exists(draft));
  EXPECT_TRUE(std::filesystem::exists(dir_ / "notes.prewal-tmp"));
}

TEST_F(MoveTest, DraftThatCannotBeRemovedKeepsNoOtherThere) {
  for (const char* name : {"000002.log", "000003.log", "000004.log"}) {
    WriteFile(core::DraftOf(dir_ / name), "old");
  }
  int unlinks = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    return call.op == Op::kUnlink && ++unlinks == 1 ? Fail(EPERM) : proceed();
  });
  TestWal wal(path_);
  std::vector<std::string> names;
  ASSERT_EQ(core::ListDirectory(dir_.path(), &names), 0);
  EXPECT_EQ(names.size(), 2U);
  EXPECT_NE(wal.InfoLog().find("cannot remove the temporary files"),
            std::string::npos);
}

// A second sync may succeed without writing what the first could not.
TEST_F(MoveTest, NoDraftIsRemovedOnceItsDirectoryFailsToSync) {
  for (const char* name : {"000002.log", "000003.log"}) {
    WriteFile(core::DraftOf(dir_ / name), "old");
  }
  int syncs = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    return call.op == Op::kFsync && ++syncs == 1 ? Fail(EIO) : proceed();
  });
  EXPECT_EQ(core::RemoveDrafts(dir_.path()), EIO);
  std::vector<std::string> names;
  ASSERT_EQ(core::ListDirectory(dir_.path(), &names), 0);
  EXPECT_EQ(names.size(), 2U);
}

TEST_F(MoveTest, UnguardedWalTakesNoNotice) {
  TestWal wal(path_, "guard_readers=false");
  wal.Commit(40);
  EXPECT_GT(ReadFile(path_).size(), wal.expected().size());
  wal.Commit(1);
  EXPECT_TRUE(wal.Stats().presizing);
}

TEST_F(MoveTest, StuckDiskDoesNotHoldUpAnothersMove) {
  WriteFile(path_, "");
  const uint64_t stuck_inode = InodeOf(path_);
  std::promise<void> filling;
  std::promise<void> moved;
  std::atomic<bool> sticks{false};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.WritesZeros() && sticks.exchange(false)) {
      filling.set_value();
      moved.get_future().wait();
    }
    const ssize_t result = proceed();
    // The first WAL seems to be on another device.
    if (call.op == Op::kFstat && call.status->st_ino == stuck_inode) {
      ++call.status->st_dev;
    }
    return result;
  });
  TestWal stuck(path_, "mode=zeros;guard_readers=false");
  const ScratchDir other_dir;
  TestWal other(other_dir / "000001.log", "mode=zeros");
  other.Commit(1);
  stuck.Commit(1);
  ReadFile(other.path());
  other.Commit(1);

  sticks = true;
  ASSERT_EQ(stuck.Append(70000), 0);
  ASSERT_EQ(stuck.Sync(), 0);
  filling.get_future().wait();
  kernel_.AdvanceClock(kSecondNanos * 3 / 2);
  EXPECT_TRUE(Eventually([&] { return !other.IsPadded(); }));
  moved.set_value();
}

// What prewal takes from the program.
using FootprintTest = MoveTest;

TEST_F(FootprintTest, PaddedWalHoldsNoDescriptorButTheEngines) {
  TestWal first(path_, "mode=zeros");
  first.Commit(1);
  const size_t before = OpenDescriptors();
  std::list<ScratchDir> dirs;
  std::list<TestWal> wals;
  for (int i = 0; i < 10; ++i) {
    wals.emplace_back(dirs.emplace_back() / "1.log", "mode=zeros").Commit(1);
    ASSERT_TRUE(wals.back().IsPadded());
  }
  EXPECT_TRUE(Eventually([&] { return OpenDescriptors() == before + 10; }));
}

TEST_F(FootprintTest, AllPaddingStaysWithinAnEighthOfTheFreeSpace) {
  kernel_.free_bytes = 80 * kMiB;
  std::list<ScratchDir> dirs;
  std::list<TestWal> wals;
  uint64_t padded_bytes = 0;
  for (int i = 0; i < 8; ++i) {
    TestWal& wal = wals.emplace_back(dirs.emplace_back() / "1.log",
                                     "mode=sparse;prealloc_bytes=3M");
    wal.Commit(1);
    if (wal.IsPadded()) padded_bytes += FileSize(wal.path());
  }
  EXPECT_EQ(padded_bytes, 9 * kMiB);
  EXPECT_EQ(wals.back().Stats().reason, "low_space");
  wals.pop_front();
  kernel_.AdvanceClock(kSecondNanos);
  wals.back().Commit(1);
  EXPECT_TRUE(wals.back().IsPadded());
}

TEST_F(FootprintTest, NoCommitWaitsForAnAllocation) {
  for (const char* options : {"mode=auto", "mode=fallocate"}) {
    TestWal wal(path_, options);
    std::promise<void> committed;
    const std::shared_future<void> all_done = committed.get_future();
    std::atomic<int> allocations{0};
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.op == Op::kFallocate) {
        ++allocations;
        all_done.wait();
      }
      return proceed();
    });
    for (int i = 0; i < 400; ++i) {
      EXPECT_EQ(wal.Append(5000), 0);
      EXPECT_EQ(wal.Sync(), 0);
    }
    EXPECT_TRUE(wal.IsPadded());
    EXPECT_EQ(allocations, std::string(options) == "mode=auto" ? 0 : 1);
    committed.set_value();
  }
}

}  // namespace
}  // namespace prewal::test
