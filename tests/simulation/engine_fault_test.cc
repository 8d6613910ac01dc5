// Fails each of the core's system calls in turn under real RocksDB, from its
// recovery of a padded WAL to its close.

#include <optional>

#include "tests/simulation/fault.h"
#include "tests/support/log_builder.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

constexpr int64_t kOldKeys = 5;

void RecoverAndWrite(Fault* fault) {
  const ScratchDir dir(ScratchDir::Medium::kMemoryIfPossible);
  PutRange(Open(StockOptions(), dir.path()).get(), 0, kOldKeys + 1, 3000);
  const std::string wal = WalsIn(dir.path()).back();
  WriteFile(wal, Padded(ReadFile(wal).substr(0, FileSize(wal) - 100)));

  rdb::Options options = PluginOptions("mode=zeros");
  options.max_bgerror_resume_count = 0;
  std::optional<ScopedHook> hook(std::in_place, HookedKernel::Get(),
                                 fault->AsHook());
  int64_t acknowledged = kOldKeys;
  Db db;
  rdb::Status status = TryOpen(options, dir.path(), &db);
  const bool has_opened = status.ok();
  // A failure to cut the old WAL is only logged, as on stock.
  fault->TakeFailedSync();
  for (int i = 0; i < 6 && status.ok(); ++i) {
    status = i == 4 ? db->Flush({}) : Put(db.get(), acknowledged, 40000, true);
    if (status.ok() && i != 4) {
      EXPECT_FALSE(fault->TakeFailedSync()) << "acknowledged a failed sync";
      ++acknowledged;
    }
    // What was flushed no longer depends on its WAL.
    if (i == 4) fault->TakeFailedSync();
    AwaitBackground();
  }
  EXPECT_TRUE(status.ok() || !has_opened || fault->MayFailWork())
      << status.ToString();
  db.reset();
  hook.reset();

  for (const rdb::Options& reader : {options, StockOptions()}) {
    EXPECT_GE(Recover(reader, dir.path(), RecoveryMode::kPointInTimeRecovery),
              acknowledged);
  }
}

class EngineFaultTest : public testing::TestWithParam<FaultPlan> {};

// The errors that the engine tells apart, and those of reading. The core's own
// test has the rest.
const FaultPlan kPlans[] = {
    {ENOSPC, Persistence::kOnce},     {ENOSPC, Persistence::kEverything},
    {EIO, Persistence::kOnce},        {EIO, Persistence::kEverything},
    {EMFILE, Persistence::kOnce},     {EMFILE, Persistence::kEverything},
    {EAGAIN, Persistence::kSameKind}, {kShortTransfer, Persistence::kOnce}};

INSTANTIATE_TEST_SUITE_P(Faults, EngineFaultTest, testing::ValuesIn(kPlans));

TEST_P(EngineFaultTest, LosesNothingAndHidesNothing) {
  EXPECT_GT(ForEachFault(GetParam(), RecoverAndWrite), 0);
}

}  // namespace
}  // namespace prewal::test
