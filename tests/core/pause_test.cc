// The signs by which another process keeps a directory's WALs stock.

#include "env/core/policy/pause.h"

#include <fcntl.h>
#include <sys/file.h>

#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::Sign;

class SignTest : public CoreTest {
 protected:
  SignTest() { EXPECT_EQ(directory_.Open(dir_.path(), O_RDONLY), 0); }

  core::ScopedFd directory_;
};

TEST_F(SignTest, HoldsOverAWalSwitchAndTakesNoLease) {
  for (const Sign sign : {Sign::kPaused, Sign::kBeingRead}) {
    ASSERT_EQ(SetSign(directory_.get(), sign, true), 0);
    TestWal older(path_, "mode=zeros");
    TestWal newer(dir_ / "000008.log", "mode=zeros");
    {
      const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
        EXPECT_FALSE(call.op == Op::kFcntl && call.flags == F_SETLEASE);
        return proceed();
      });
      older.Commit(1);
      newer.Commit(1);
    }
    EXPECT_EQ(newer.Stats().reason,
              sign == Sign::kPaused ? "paused" : "being_read");
    ASSERT_EQ(SetSign(directory_.get(), sign, false), 0);
    kernel_.AdvanceClock(core::kSecondNanos);
    newer.Commit(1);
    EXPECT_TRUE(newer.HasTail());
  }
}

TEST_F(SignTest, IsSeenIfItComesJustBeforeTheLease) {
  TestWal wal(path_, "mode=zeros");
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kFcntl && call.flags == F_SETLEASE) {
      WriteFile(dir_ / core::kPauseFileName, "");
    }
    return proceed();
  });
  wal.Commit(1);
  EXPECT_EQ(wal.Stats().activations, 0U);
  EXPECT_FALSE(IsLeased(path_));
}

TEST_F(SignTest, ReachesAWriterWithoutALease) {
  TestWal wal(path_, "mode=zeros;guard_readers=false");
  wal.Commit(1);
  ASSERT_EQ(SetSign(directory_.get(), Sign::kPaused, true), 0);
  EXPECT_TRUE(Eventually([&] { return wal.Stats().reason == "paused"; }));
  EXPECT_FALSE(wal.HasTail());
}

TEST_F(SignTest, WriterThatCannotLookForOneDoesNotPad) {
  TestWal wal(path_, "mode=zeros");
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.op == Op::kOpen ? Fail(EACCES) : proceed();
  });
  wal.Commit(1);
  EXPECT_FALSE(wal.HasTail());
}

TEST_F(SignTest, OtherLocksOnTheDirectoryAreNoPause) {
  struct flock whole {};
  whole.l_type = F_RDLCK;
  ASSERT_EQ(fcntl(directory_.get(), F_OFD_SETLK, &whole), 0);
  ASSERT_EQ(flock(directory_.get(), LOCK_EX), 0);
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  EXPECT_TRUE(wal.HasTail());
}

}  // namespace
}  // namespace prewal::test
