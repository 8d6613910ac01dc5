// Fails each system call in the life of two WALs that nobody reads, in turn.

#include <optional>

#include "tests/simulation/fault.h"
#include "tests/simulation/oracle.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

constexpr std::string_view kAuto = "mode=auto";

// Like an engine, it stops writing at its first error.
class FaultyRun {
 public:
  FaultyRun(std::string_view options, bool waits_for_background)
      : options_(options), waits_for_background_(waits_for_background) {}

  void operator()(Fault* fault) {
    const ScratchDir dir(ScratchDir::Medium::kMemoryIfPossible);
    TestWal first(dir / "1.log", options_);
    TestWal second(dir / "2.log", options_);
    if (options_ == kAuto) first.Commit(core::Policy::kWarmUpSyncs);
    synced_[&first] = first.expected().size();
    fault_ = fault;
    std::optional<ScopedHook> hook(std::in_place, HookedKernel::Get(),
                                   fault->AsHook());
    for (const size_t bytes : {100, 50000, 50000, 50000, 400000}) {
      Commit(&first, bytes);
    }
    Append(&first, 3000);
    first.PassTime(2 * core::kIdleNanos);
    Commit(&first, 100);
    Commit(&second, 100);
    Append(&second, 3 << 20);
    Commit(&second, 100);
    Append(&second, 100);
    for (TestWal* wal : {&first, &second}) Check(wal->writer().Close());
    AwaitBackground();

    EXPECT_FALSE(fault_->TakeFailedSync() && !has_failed_)
        << "a failed sync was never reported";
    hook.reset();
    for (TestWal* wal : {&first, &second}) {
      ExpectRecoverable(ReadFile(wal->path()), wal->expected(), synced_[wal]);
      EXPECT_TRUE(has_failed_ || ReadFile(wal->path()) == wal->expected());
    }
  }

 private:
  void Check(core::Errno error) {
    if (error == 0) return;
    has_failed_ = true;
    EXPECT_TRUE(fault_->MayFailWork()) << core::ErrnoText(error);
  }

  void Append(TestWal* wal, size_t payload_bytes) {
    if (!has_failed_) Check(wal->Append(payload_bytes));
  }

  void Commit(TestWal* wal, size_t payload_bytes) {
    Append(wal, payload_bytes);
    if (!has_failed_) Check(wal->Sync());
    if (has_failed_) return;
    EXPECT_FALSE(fault_->TakeFailedSync())
        << "acknowledged after a failed sync";
    synced_[wal] = wal->expected().size();
    if (waits_for_background_) AwaitBackground();
  }

  const std::string options_;
  bool waits_for_background_;
  Fault* fault_ = nullptr;
  std::map<TestWal*, size_t> synced_;
  bool has_failed_ = false;
};

class CoreFaultTest : public testing::TestWithParam<FaultPlan> {};

std::vector<FaultPlan> Plans() {
  std::vector<FaultPlan> plans = {{kSlowFill, Persistence::kOnce}};
  for (const int error :
       {ENOSPC, EDQUOT, EIO, EINTR, EOPNOTSUPP, EAGAIN, kShortTransfer}) {
    for (const Persistence persistence :
         {Persistence::kOnce, Persistence::kSameKind,
          Persistence::kEverything}) {
      plans.push_back({error, persistence});
    }
  }
  return plans;
}

INSTANTIATE_TEST_SUITE_P(Faults, CoreFaultTest, testing::ValuesIn(Plans()));

TEST_P(CoreFaultTest, LosesNothingAndHidesNothing) {
  const bool is_slow = GetParam().error == kSlowFill;
  EXPECT_GT(ForEachFault(GetParam(), FaultyRun("mode=zeros", !is_slow)), 0);
  if (!is_slow) {
    EXPECT_GT(ForEachFault(GetParam(), FaultyRun(kAuto, true)), 0);
  }
  if (GetParam().error == ENOSPC || GetParam().error == EOPNOTSUPP) {
    EXPECT_GT(ForEachFault(GetParam(), FaultyRun("mode=fallocate", true)), 0);
  }
}

}  // namespace
}  // namespace prewal::test
