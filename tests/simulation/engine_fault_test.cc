// Fails each of the core's system calls in turn under real RocksDB, from its
// recovery of a padded WAL to its close, and from a skip to the next WAL.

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

// No flush removes the first WAL, whose size the second records.
void SkipAndSwitch(Fault* fault) {
  HookedKernel::Get().StopClock();
  const ScratchDir dir(ScratchDir::Medium::kMemoryIfPossible);
  rdb::Options options = PluginOptions("mode=sparse");
  options.max_bgerror_resume_count = 0;
  options.max_write_buffer_number = 4;
  options.avoid_flush_during_shutdown = true;
  options.track_and_verify_wals = true;
  Db db = Open(options, dir.path());
  ASSERT_OK(db->PauseBackgroundWork());
  PutRange(db.get(), 0, kOldKeys);
  AwaitBackground();
  ReadFile(WalsIn(dir.path()).back());

  int64_t acknowledged = kOldKeys;
  {
    const ScopedHook hook(HookedKernel::Get(), fault->AsHook());
    rdb::FlushOptions no_wait;
    no_wait.wait = false;
    no_wait.allow_write_stall = true;
    // It goes on after an error, as a program may.
    for (int i = 0; i < 4; ++i) {
      const rdb::Status status =
          i == 1 ? db->Flush(no_wait) : Put(db.get(), acknowledged, 700, true);
      EXPECT_TRUE(status.ok() || fault->HasFired()) << status.ToString();
      if (status.ok() && i != 1) ++acknowledged;
      AwaitBackground();
    }
  }
  // As a kill leaves it, since closing would try the move again.
  rdb::Options stock = StockOptions();
  stock.track_and_verify_wals = true;
  for (const rdb::Options& reader : {options, stock}) {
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

TEST(EngineMoveFaultTest, LosesNothingAcrossASwitch) {
  EXPECT_GT(ForEachFault({EIO, Persistence::kSameKind}, SkipAndSwitch), 0);
  // After ENOSPC, RocksDB would wait for ever for a flush that is paused.
  EXPECT_GT(ForEachFault({EDQUOT, Persistence::kOnce}, SkipAndSwitch), 0);
}

}  // namespace
}  // namespace prewal::test
