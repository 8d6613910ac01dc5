// Fails each system call of preparing a spare and of handing it over, in turn.

#include <tuple>

#include "tests/simulation/succession_run.h"

namespace prewal::test {
namespace {

void PrepareAndSwitch(const SuccessionPlan& plan, Fault* fault) {
  SuccessionRun run(plan, kSpareWorthyBytes, fault);
  run.FillUpTo(kSpareWorthyBytes);
  run.CutFromHere();
  const bool is_born_padded = run.Switch();
  EXPECT_TRUE(is_born_padded || fault->HasFired());
  run.Commit(3000);
  run.Commit(3000);
  run.Finish(/*crashes=*/1);
}

class SpareFaultTest
    : public testing::TestWithParam<std::tuple<FaultPlan, SuccessionPlan>> {};

// In the first, the spare is the database's first padded WAL.
constexpr SuccessionPlan kAfterPlainWal = {"mode=auto", 20000, false};
constexpr SuccessionPlan kAfterPaddedWal = {"mode=zeros", 90000, true, true};

const std::tuple<FaultPlan, SuccessionPlan> kSpareFaults[] = {
    {{EIO, Persistence::kOnce}, kAfterPlainWal},
    {{EIO, Persistence::kOnce}, kAfterPaddedWal},
    {{EIO, Persistence::kEverything}, kAfterPaddedWal},
    {{ENOSPC, Persistence::kSameKind}, kAfterPlainWal},
    {{EMFILE, Persistence::kEverything}, kAfterPlainWal},
    {{EOPNOTSUPP, Persistence::kOnce}, kAfterPaddedWal},
    {{kShortTransfer, Persistence::kOnce}, kAfterPlainWal}};

INSTANTIATE_TEST_SUITE_P(Faults, SpareFaultTest,
                         testing::ValuesIn(kSpareFaults));

TEST_P(SpareFaultTest, FailsNothingAndLeavesNothing) {
  const int faults =
      ForEachFault(std::get<FaultPlan>(GetParam()), [](Fault* fault) {
        PrepareAndSwitch(std::get<SuccessionPlan>(GetParam()), fault);
      });
  EXPECT_GT(faults, 0);
  RecordProperty("faults", faults);
}

}  // namespace
}  // namespace prewal::test
