// Skips, as stock RocksDB reads them.

#include <fstream>

#include "tests/scan/engine_log.h"
#include "tests/scan/every_offset.h"
#include "tests/scan/scan_bytes.h"
#include "tests/support/log_builder.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

// Throws if the database does not open.
Entries ReadEntries(const std::string& path, RecoveryMode mode) {
  rdb::Options options = StockOptions();
  options.wal_recovery_mode = mode;
  return EntriesOf(OpenReadOnly(options, path).get());
}

// The parameter says whether the WAL is compressed.
class SkipTest : public DbTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) options_.wal_compression = rdb::kZSTD;
  }

  // Leaves 20 keys in the WAL, and returns the end of the first 10.
  uint64_t WriteLog() {
    const Db db = Open(options_, path_);
    PutRange(db.get(), 0, 10, 200, false);
    const uint64_t offset = FileSize(Wal());
    PutRange(db.get(), 10, 20, 200, false);
    log_ = ReadFile(Wal());
    return offset;
  }

  void AppendToWal(const std::string& bytes) const {
    std::ofstream(Wal(), std::ios::app) << bytes;
  }

  rdb::Options options_ = StockOptions();
  std::string log_;
};

INSTANTIATE_TEST_SUITE_P(Logs, SkipTest, testing::Bool(), [](const auto& test) {
  return test.param ? "Compressed" : "Plain";
});

TEST_P(SkipTest, RecordIsStretchedFromEveryOffset) {
  const ScratchDir dir(ScratchDir::Medium::kMemoryIfPossible);
  Db db = Open(options_, dir.path());
  const std::string wal = WalsIn(dir.path()).back();
  const std::vector<uint64_t> offsets = EndRecordsEverywhere(db.get(), wal);
  ASSERT_FALSE(offsets.empty());
  const Entries expected = EntriesOf(db.get());
  db.reset();
  ForEachShareOfSkips(wal, offsets, [&] {
    EXPECT_TRUE(ReadEntries(dir.path(), RecoveryMode::kAbsoluteConsistency) ==
                expected);
  });
}

TEST_P(SkipTest, RecoveryShowsBothSidesAndATearAsStockDoes) {
  const uint64_t offset = WriteLog();
  const std::string file = Skipped(log_, offset);
  const size_t skip_end = Padded(log_.substr(0, offset)).size();
  const auto expect = [&](const std::string& bytes, int64_t count,
                          bool is_torn) {
    WriteFile(Wal(), bytes);
    for (const RecoveryMode mode : kRecoveryModes) {
      const bool refuses =
          is_torn && mode == RecoveryMode::kAbsoluteConsistency;
      EXPECT_EQ(Recover(PluginOptions(), path_, mode),
                refuses ? kRefused : count)
          << bytes.size();
    }
  };
  expect(file, 20, false);
  expect(Padded(file), 20, false);
  for (const size_t cut : {skip_end + 3, skip_end + 4096,
                           skip_end + core::kBlockBytes, file.size() - 1}) {
    const int64_t count = cut == file.size() - 1 ? 19 : 10;
    expect(file.substr(0, cut), count, true);
    expect(Padded(file.substr(0, cut)), count, false);
  }
}

// The engine keeps such a WAL, truncates it, and tracks its size.
TEST_P(SkipTest, RecoveredWalStaysValidBesideLaterOnes) {
  options_.track_and_verify_wals_in_manifest = true;
#if ROCKSDB_MAJOR >= 10
  options_.track_and_verify_wals = true;
#endif
  options_.avoid_flush_during_recovery = true;
  options_.wal_recovery_mode = RecoveryMode::kAbsoluteConsistency;
  const uint64_t offset = WriteLog();
  const std::string wal = Wal();
  const std::string file = Skipped(log_, offset);
  WriteFile(wal, file);
  int64_t count = 20;
  for (rdb::Env* env : {PluginOptions("mode=zeros").env, StockOptions().env,
                        PluginOptions().env}) {
    options_.env = env;
    const Db db = Open(options_, path_);
    EXPECT_EQ(CountPrefix(db.get()), count);
    PutRange(db.get(), count, count + 10);
    count += 10;
    ASSERT_OK(db->SyncWAL());
    std::unique_ptr<rdb::TransactionLogIterator> update;
    ASSERT_OK(db->GetUpdatesSince(1, &update));
    int64_t updates = 0;
    for (; update->Valid(); update->Next()) ++updates;
    EXPECT_EQ(updates, count);
  }
  EXPECT_TRUE(ReadFile(wal) == file);
}

TEST_P(SkipTest, SecondaryFollowsASkip) {
  const uint64_t offset = WriteLog();
  const std::string file = Skipped(log_, offset);
  WriteFile(Wal(), Padded(log_.substr(0, offset)));
  const Db secondary = OpenSecondary(StockOptions(), path_);
  EXPECT_EQ(CountPrefix(secondary.get()), 10);
  // A secondary fails on any compressed record that it gets only a part of.
  const size_t piece_bytes = GetParam() ? file.size() : 4096;
  while (FileSize(Wal()) < file.size()) {
    AppendToWal(file.substr(FileSize(Wal()), piece_bytes));
    ASSERT_OK(secondary->TryCatchUpWithPrimary());
  }
  ASSERT_OK(secondary->TryCatchUpWithPrimary());
  EXPECT_EQ(CountPrefix(secondary.get()), 20);
}

TEST_P(SkipTest, SecondaryReportsALoneLastFragment) {
  const uint64_t offset = WriteLog();
  WriteFile(Wal(), Padded(log_.substr(0, offset)));
  const Db secondary = OpenSecondary(StockOptions(), path_);
  ASSERT_OK(secondary->TryCatchUpWithPrimary());
  AppendToWal(core::LoneLastFragment());
  EXPECT_TRUE(secondary->TryCatchUpWithPrimary().IsCorruption());
}

using SkipInEachKindTest = DbTest;

// Before any record: metadata, a split one, or one at a block's very end.
TEST_F(SkipInEachKindTest, EveryModeAndTheScanReadAllRecords) {
  for (const LogKind kind :
       {LogKind::kPlain, LogKind::kCompressed, LogKind::kRecyclable,
        LogKind::kTimestamps, LogKind::kRecyclableTimestamps,
        LogKind::kPredecessor}) {
    if (!EngineWrites(kind)) continue;
    // RocksDB 7.8 cannot read its own long compressed records.
    if (kind == LogKind::kCompressed && ROCKSDB_MAJOR < 8) continue;
    SCOPED_TRACE(static_cast<int>(kind));
    const ScratchDir dir(ScratchDir::Medium::kMemoryIfPossible);
    const EngineLog log = WriteEngineLog(kind, dir.path());
    const Entries expected =
        ReadEntries(dir.path(), RecoveryMode::kAbsoluteConsistency);
    std::vector<uint64_t> offsets = {0};
    offsets.insert(offsets.end(), log.write_ends.begin(),
                   log.write_ends.end() - 1);
    const std::string file = WithSkips(log.bytes, offsets);
    WriteFile(log.path, file);
    for (const RecoveryMode mode : kRecoveryModes) {
      EXPECT_TRUE(ReadEntries(dir.path(), mode) == expected);
    }
    const core::LogScan scan = ScanBytes(Padded(file), log.number);
    EXPECT_EQ(scan.verdict, core::Verdict::kClean);
    EXPECT_EQ(scan.records, log.write_ends.size());
    EXPECT_EQ(scan.ShownBytes(), file.size());
  }
}

}  // namespace
}  // namespace prewal::test
