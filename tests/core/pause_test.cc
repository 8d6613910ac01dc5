// The signs by which another process keeps a directory's WALs stock.

#include "env/core/policy/pause.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::SetPauseLock;

class SignTest : public CoreTest {
 protected:
  SignTest() { EXPECT_EQ(directory_.Open(dir_.path(), O_RDONLY), 0); }

  core::ScopedFd directory_;
};

TEST_F(SignTest, HoldsOverAWalSwitch) {
  ASSERT_EQ(SetPauseLock(directory_.get(), true), 0);
  TestWal older(path_, "mode=zeros");
  TestWal newer(dir_ / "000008.log", "mode=zeros");
  older.Commit(1);
  newer.Commit(1);
  EXPECT_EQ(newer.Stats().reason, "paused");
  EXPECT_EQ(newer.Stats().activations, 0U);
  ASSERT_EQ(SetPauseLock(directory_.get(), false), 0);
  kernel_.AdvanceClock(core::kSecondNanos);
  newer.Commit(1);
  EXPECT_TRUE(newer.IsPadded());
}

TEST_F(SignTest, PaddingIsBackWithoutAWarmUpOnceItHasGone) {
  kernel_.StopClock();
  TestWal wal(path_);
  wal.Commit(40);
  ASSERT_TRUE(wal.IsPadded());
  WriteFile(dir_ / core::kPauseFileName, "");
  WalsIn(dir_.path());
  ASSERT_TRUE(Eventually([&] { return wal.Stats().reason == "paused"; }));
  const auto commit_later = [&] {
    kernel_.AdvanceClock(core::kSecondNanos);
    wal.Commit(1);
    return wal.Stats().reason;
  };
  EXPECT_EQ(commit_later(), "paused");
  std::filesystem::remove(dir_ / core::kPauseFileName);
  EXPECT_EQ(commit_later(), "");
  EXPECT_TRUE(wal.IsPadded());
}

TEST_F(SignTest, IsSeenIfItComesJustBeforeThePadding) {
  kernel_.StopClock();
  TestWal wal(path_, "mode=zeros");
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kFtruncate) WriteFile(dir_ / core::kPauseFileName, "");
    return proceed();
  });
  ASSERT_EQ(wal.Append(100), 0);
  EXPECT_TRUE(Eventually([&] { return wal.Stats().reason == "paused"; }));
  EXPECT_FALSE(wal.IsPadded());
}

TEST_F(SignTest, MovesAWalThatWasOpened) {
  kernel_.StopClock();
  for (const bool has_skipped : {false, true}) {
    const ScratchDir dir;
    TestWal wal(dir / "1.log", "mode=zeros");
    wal.Commit(1);
    ReadFile(wal.path());
    if (has_skipped) wal.Commit(1);
    WriteFile(dir / core::kPauseFileName, "");
    WalsIn(dir.path());
    EXPECT_TRUE(Eventually([&] { return wal.Stats().reason == "paused"; }));
    EXPECT_EQ(PeekFile(wal.path()), wal.expected());
  }
}

TEST_F(SignTest, ReachesAWriterThatWatchesNothing) {
  TestWal wal(path_, "mode=zeros;guard_readers=false");
  wal.Commit(1);
  ASSERT_EQ(SetPauseLock(directory_.get(), true), 0);
  EXPECT_TRUE(Eventually([&] { return wal.Stats().reason == "paused"; }));
  EXPECT_FALSE(wal.IsPadded());
}

TEST_F(SignTest, WriterThatCannotLookForOneDoesNotPad) {
  TestWal wal(path_, "mode=zeros");
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.op == Op::kOpen ? Fail(EACCES) : proceed();
  });
  wal.Commit(1);
  EXPECT_FALSE(wal.IsPadded());
}

TEST_F(SignTest, OtherLocksOnTheDirectoryAreNoPause) {
  struct flock whole {};
  whole.l_type = F_RDLCK;
  ASSERT_EQ(fcntl(directory_.get(), F_OFD_SETLK, &whole), 0);
  ASSERT_EQ(flock(directory_.get(), LOCK_EX), 0);
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  EXPECT_TRUE(wal.IsPadded());
}

}  // namespace
}  // namespace prewal::test
