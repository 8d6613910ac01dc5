// Power cuts after each system call of a spare, of the switch to it, and of the
// WAL that it becomes.

#include <fcntl.h>

#include "tests/simulation/succession_run.h"

namespace prewal::test {
namespace {

constexpr int kCrashesPerSpareStep = 2;

class SpareCrashTest : public testing::TestWithParam<SuccessionPlan> {
 protected:
  // Ends just after a switch to a WAL that is born padded.
  void BeBorn() {
    run_.emplace(GetParam(), kSpareWorthyBytes);
    run_->FillUpTo(kSpareWorthyBytes);
    ASSERT_TRUE(run_->Switch());
  }

  // The reader holds the file while the WAL skips its zeros and moves.
  void ReadAndGoOn() {
    const uint64_t inode = InodeOf(run_->wal().path());
    core::ScopedFd reader(open(run_->wal().path().c_str(), O_RDONLY));
    run_->Commit(700);
    run_->Append(1500);
    run_->wal().PassTime(core::kLeftAloneNanos);
    run_->wal().PassTime(core::kLeftAloneNanos);
    run_->Commit(700);
    EXPECT_NE(InodeOf(run_->wal().path()), inode);
  }

  std::optional<SuccessionRun> run_;
};

// `auto` pads the old WAL only for the smaller commits.
const SuccessionPlan kSpareCrashPlans[] = {
    {"mode=auto", 4500, false},         {"mode=auto", 4500, true},
    {"mode=auto", 20000, false},        {"mode=auto", 20000, true, true},
    {"mode=zeros", 20000, false, true}, {"mode=zeros", 20000, true}};

INSTANTIATE_TEST_SUITE_P(Plans, SpareCrashTest,
                         testing::ValuesIn(kSpareCrashPlans));

TEST_P(SpareCrashTest, SwitchAndFirstRecords) {
  run_.emplace(GetParam(), kSpareWorthyBytes);
  run_->FillUpTo(kSpareWorthyBytes);
  const bool is_old_padded = run_->wal().IsPadded();
  EXPECT_EQ(is_old_padded, GetParam().commit_bytes < core::kSmallCommitBytes ||
                               GetParam().options != std::string("mode=auto"));
  run_->CutFromHere();
  ASSERT_TRUE(run_->Switch());
  run_->Commit(3000);
  run_->Append(9000);
  run_->Commit(100);
  const CrashHistory::Tally tally = run_->Finish(3 * kCrashesPerSpareStep);
  EXPECT_GT(tally.blank, 0);
  EXPECT_EQ(tally.older_marked > 0, is_old_padded && !GetParam().records_sizes);
}

TEST_P(SpareCrashTest, SwitchWithUnsyncedRecords) {
  run_.emplace(GetParam(), kSpareWorthyBytes);
  run_->FillUpTo(kSpareWorthyBytes);
  run_->CutFromHere();
  for (int i = 0; i < 3; ++i) run_->Append(1500);
  ASSERT_TRUE(run_->Switch());
  run_->Append(1500);
  run_->Commit(1500);
  EXPECT_GT(run_->Finish(3 * kCrashesPerSpareStep).blank, 0);
}

TEST_P(SpareCrashTest, NeverWritten) {
  run_.emplace(GetParam(), kSpareWorthyBytes);
  run_->FillUpTo(kSpareWorthyBytes);
  run_->CutFromHere();
  run_->Create();
  run_->wal().PassTime(30 * core::kSecondNanos);
  EXPECT_EQ(run_->Finish(kCrashesPerSpareStep).blank, 0);
}

TEST_P(SpareCrashTest, ReadBeforeTheFirstRecord) {
  run_.emplace(GetParam(), kSpareWorthyBytes);
  run_->FillUpTo(kSpareWorthyBytes);
  run_->CutFromHere();
  run_->ReadAtBirth();
  // The record of a size cannot be stretched, so then the WAL moves at once.
  const bool skips = !GetParam().records_sizes;
  EXPECT_EQ(run_->Switch(), skips);
  run_->Commit(700);
  run_->wal().PassTime(3 * core::kSecondNanos);
  run_->Commit(700);
  const CrashHistory::Tally tally = run_->Finish(3 * kCrashesPerSpareStep);
  EXPECT_GT(tally.blank, 0);
  EXPECT_EQ(tally.skipped > 0, skips);
}

TEST_P(SpareCrashTest, ReadLater) {
  BeBorn();
  run_->Commit(700);
  run_->DropOldest();
  run_->CutFromHere();
  run_->Append(1500);
  ReadAndGoOn();
  EXPECT_GT(run_->Finish(kCrashesPerSpareStep).skipped, 0);
}

using LongSpareCrashTest = SpareCrashTest;

const SuccessionPlan kLongSpareCrashPlans[] = {{"mode=auto", 20000, false},
                                               {"mode=zeros", 20000, true}};

INSTANTIATE_TEST_SUITE_P(Plans, LongSpareCrashTest,
                         testing::ValuesIn(kLongSpareCrashPlans));

TEST_P(LongSpareCrashTest, PreparedOutgrownAndFollowedByAnother) {
  run_.emplace(GetParam(), kSpareWorthyBytes);
  run_->FillUpTo(kSpareWorthyBytes);
  ASSERT_TRUE(run_->Switch());
  const uint64_t born_bytes = FileSize(run_->wal().path());
  run_->FillUpTo(born_bytes + 2 * GetParam().commit_bytes);
  ASSERT_TRUE(run_->Switch());
  run_->Commit(700);
  EXPECT_GT(run_->Finish(1).marked, 0);
}

TEST_P(LongSpareCrashTest, HalfReady) {
  run_.emplace(GetParam(), 3 * kSpareWorthyBytes);
  run_->FillUpTo(kSpareWorthyBytes);
  const uint64_t zero_bytes = run_->spare_zero_bytes();
  run_->CutFromHere();
  ASSERT_TRUE(run_->Switch());
  ASSERT_GT(zero_bytes, 0U);
  ASSERT_LT(zero_bytes, FileSize(run_->wal().path()) * 2 / 3);
  run_->FillUpTo(zero_bytes + 2 * GetParam().commit_bytes);
  EXPECT_GT(run_->Finish(1).marked, 0);
}

}  // namespace
}  // namespace prewal::test
