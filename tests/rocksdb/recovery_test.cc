// Opening after a crash. Each padded WAL is compared with the stock file that
// the same accident would have left, in all four recovery modes.

#include <fcntl.h>

#include <filesystem>
#include <random>

#include "env/core/format/log_scan.h"
#include "tests/support/log_builder.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

constexpr size_t kBlockBytes = 32768;

class RecoveryTest : public DbTest {
 protected:
  // Leaves the keys below `count` in one WAL, and returns its bytes.
  std::string WriteLog(int64_t count, size_t value_bytes) {
    PutRange(Open(StockOptions(), path_).get(), 0, count, value_bytes, false);
    wal_ = Wal();
    return ReadFile(wal_);
  }

  std::vector<int64_t> Outcomes(const rdb::Options& options,
                                const std::string& wal_bytes) {
    WriteFile(wal_, wal_bytes);
    std::vector<int64_t> outcomes;
    for (const RecoveryMode mode : kRecoveryModes) {
      outcomes.push_back(Recover(options, path_, mode));
    }
    return outcomes;
  }

  void ExpectAsStock(const std::string& padded, const std::string& stock) {
    EXPECT_EQ(Outcomes(PluginOptions(), padded),
              Outcomes(StockOptions(), stock));
  }

  std::string wal_;
};

// Nothing in that directory, and no record, shows that it is a WAL.
TEST_F(RecoveryTest, TornFirstRecordInAWalDirIsHidden) {
  rdb::Options options = PluginOptions();
  options.wal_dir = dir_ / "#wal: s";
  options.wal_recovery_mode = RecoveryMode::kAbsoluteConsistency;
  PutRange(Open(options, path_).get(), 0, 1, 2500);
  const std::string wal = WalsIn(options.wal_dir).back();
  WriteFile(wal, Padded(ReadFile(wal).substr(0, 512)));
  EXPECT_EQ(CountPrefix(Open(options, path_).get()), 0);
}

TEST_F(RecoveryTest, KilledWriterLosesNothingWithOrWithoutThePlugin) {
  const Db db = Open(PluginOptions(), path_);
  PutRange(db.get(), 0, 200, 3000);
  ASSERT_TRUE(HasPaddedSize(Wal()));
  for (const RecoveryMode mode : kRecoveryModes) {
    EXPECT_EQ(Recover(PluginOptions(), path_, mode), 200);
    EXPECT_EQ(Recover(PluginOptions("mode=off"), path_, mode), 200);
    EXPECT_EQ(Recover(StockOptions(), path_, mode), 200);
  }
}

TEST_F(RecoveryTest, TornLastRecordIsALostAppend) {
  const std::string log = WriteLog(3, 70000);
  const size_t last_block = log.size() / kBlockBytes * kBlockBytes;
  for (const size_t cut : {log.size() - 1, last_block + 3, last_block,
                           last_block - 512, size_t{5}}) {
    SCOPED_TRACE(cut);
    EXPECT_EQ(Outcomes(PluginOptions(), Padded(log.substr(0, cut))),
              std::vector<int64_t>(4, cut == 5 ? 0 : 2));
    ExpectAsStock(log.substr(0, cut), log.substr(0, cut));
  }
}

// Compression ends a long record with a fragment in the middle of a block.
TEST_F(RecoveryTest, CompressedRecordBehindDamageIsNotHidden) {
  rdb::Options compressing = StockOptions();
  compressing.wal_compression = rdb::kZSTD;
  Db db = Open(compressing, path_);
  PutRange(db.get(), 0, 1);
  wal_ = Wal();
  const size_t damaged = ReadFile(wal_).size();
  std::mt19937 random(1);
  for (const size_t bytes : {2000, 100000}) {
    std::string noise(bytes, '\0');
    for (char& byte : noise) byte = static_cast<char>(random());
    ASSERT_OK(db->Put({}, Key(static_cast<int64_t>(bytes)), noise));
  }
  db.reset();
  const std::string log = ReadFile(wal_);

  const std::string headless = std::string(log).replace(damaged, 7, 7, '\0');
  ExpectAsStock(Padded(headless), headless);
  core::ScopedFd file;
  core::LogScan scan;
  WriteFile(wal_, Padded(headless));
  ASSERT_EQ(file.Open(wal_, O_RDONLY), 0);
  ASSERT_EQ(core::ScanLog(file.get(), std::nullopt, &scan), 0);
  EXPECT_EQ(scan.verdict, core::Verdict::kCorrupt);

  constexpr auto kStrictest = RecoveryMode::kAbsoluteConsistency;
  std::string torn = Padded(log);
  WriteFile(wal_, torn.replace(1024, 512, 512, '\0'));
  EXPECT_EQ(Recover(PluginOptions(), path_, kStrictest), kRefused);
  // With the long record torn too, nothing whole is left to hide.
  WriteFile(wal_, torn.replace(2 * kBlockBytes - 512, 512, 512, '\0'));
  EXPECT_EQ(Recover(PluginOptions(), path_, kStrictest), 1);
}

TEST_F(RecoveryTest, NoWalBeginsUntilAHiddenTearIsCut) {
  const std::string log = WriteLog(10, 479);
  WriteFile(wal_, Padded(log.substr(0, 9 * 512 + 100)));
  WriteFile(path_ + "/000009.log", "");
  rdb::Options options = PluginOptions();
  options.avoid_flush_during_recovery = true;
  options.wal_recovery_mode = RecoveryMode::kAbsoluteConsistency;
  // The cut bytes cannot be saved.
  std::filesystem::create_directory(wal_ + ".saving");
  Db db;
  ASSERT_TRUE(TryOpen(options, path_, &db).IsIOError());
  if (!IsPreloaded()) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "cannot truncate the torn WAL",
                        ReadFile(path_ + "/LOG"));
  }
  std::filesystem::remove(wal_ + ".saving");
  db = Open(options, path_);
  PutRange(db.get(), 9, 20);
  EXPECT_EQ(Recover(StockOptions(), path_, options.wal_recovery_mode), 20);
}

// With wal_compression, RocksDB writes such a header when it creates a WAL.
TEST_F(RecoveryTest, LaterWalWithoutARecordLeavesNoGap) {
  const std::string log = WriteLog(10, 479);
  constexpr char kZstd[] = {rdb::kZSTD, 0, 0, 0};
  WriteFile(path_ + "/000009.log",
            LogBuilder().AddUnsplit(9, {kZstd, sizeof kZstd}));
  EXPECT_EQ(Outcomes(PluginOptions(), Padded(log.substr(0, 9 * 512 + 100))),
            std::vector<int64_t>(4, 9));

  // The tear must be cut before it has records behind it.
  rdb::Options options = PluginOptions();
  options.avoid_flush_during_recovery = true;
  const Db db = Open(options, path_);
  PutRange(db.get(), 9, 20);
  EXPECT_EQ(Recover(StockOptions(), path_, RecoveryMode::kAbsoluteConsistency),
            20);
}

TEST_F(RecoveryTest, TornOlderWalStopsReplay) {
  const std::string log = WriteLog(20, 3000);
  rdb::Options keep_wals = StockOptions();
  keep_wals.avoid_flush_during_recovery = true;
  PutRange(Open(keep_wals, path_).get(), 20, 30);
  const std::string torn = log.substr(0, log.size() - 1000);
  ExpectAsStock(Padded(torn), torn);
  WriteFile(wal_, Padded(torn));
  EXPECT_EQ(Recover(PluginOptions(), path_, RecoveryMode::kPointInTimeRecovery),
            19);
}

TEST_F(RecoveryTest, HoleIsNeverReplayedOver) {
  // Records of 512 bytes, so that each block starts with a new one.
  const std::string log = WriteLog(200, 479);
  ASSERT_EQ(log.size(), 200U * 512);
  std::string holed = Padded(log);
  holed.replace(size_t{70} * 512, 512, 512, '\0');
  if (!IsPreloaded()) {
    ASSERT_EQ(Outcomes(StockOptions(), holed), std::vector<int64_t>(4, kGap));
  }
  EXPECT_EQ(Outcomes(PluginOptions(), holed),
            (std::vector<int64_t>{70, kRefused, 70, 70}));
}

TEST_F(RecoveryTest, FlippedBitIsReported) {
  std::string log = WriteLog(200, 500);
  log[40000] ^= 1;
  ExpectAsStock(Padded(log), log);
}

TEST_F(RecoveryTest, ZeroedSectorFarFromTheEndIsReported) {
  std::string log = WriteLog(300, 10000);
  log.replace(4096, 512, 512, '\0');
  ExpectAsStock(Padded(log), log);
}

TEST_F(RecoveryTest, CorruptionBeforeThePartThatIsJudgedIsReported) {
  std::string log = WriteLog(100, 100000);
  log[150000] ^= 1;
  ExpectAsStock(Padded(log), log);
}

TEST_F(RecoveryTest, CutIsLoggedAndLaterWritesSurvive) {
  const std::string log = WriteLog(10, 479);
  WriteFile(wal_, Padded(log.substr(0, 9 * 512 + 100)));
  rdb::Options options = PluginOptions();
  options.avoid_flush_during_recovery = true;
  const Db db = Open(options, path_);
  EXPECT_PRED_FORMAT2(testing::IsSubstring,
                      "was torn at offset 4608: truncated it to its last whole "
                      "record; 100 bytes are kept in",
                      ReadFile(path_ + "/LOG"));
  EXPECT_EQ(ReadFile(wal_ + ".cut-4608"), log.substr(4608, 100));
  PutRange(db.get(), 9, 60);
  EXPECT_EQ(Recover(StockOptions(), path_, RecoveryMode::kPointInTimeRecovery),
            60);
}

TEST_F(RecoveryTest, ReadOnlyOpenChangesNothing) {
  const std::string padded = Padded(WriteLog(10, 100));
  WriteFile(wal_, padded);
  EXPECT_EQ(CountPrefix(OpenReadOnly(PluginOptions(), path_).get()), 10);
  EXPECT_TRUE(ReadFile(wal_) == padded);
}

TEST_F(RecoveryTest, PaddingDoesNotHideALossFromTheManifest) {
  rdb::Options options = PluginOptions();
  options.track_and_verify_wals_in_manifest = true;
  Db db = Open(options, path_);
  ASSERT_OK(db->PauseBackgroundWork());
  PutRange(db.get(), 0, 10, 479);
  wal_ = Wal();
  rdb::FlushOptions no_wait;
  no_wait.wait = false;
  no_wait.allow_write_stall = true;
  ASSERT_OK(db->Flush(no_wait));
  PutRange(db.get(), 10, 11);
  ASSERT_OK(db->SyncWAL());
  SnapshotDirectory(path_, stock_path_);
  ASSERT_OK(db->ContinueBackgroundWork());
  db.reset();

  const std::string older = WalsIn(stock_path_).front();
  WriteFile(older, Padded(ReadFile(older).substr(0, 512)));
  EXPECT_EQ(Recover(options, stock_path_, RecoveryMode::kPointInTimeRecovery),
            kRefused);
}

#if ROCKSDB_MAJOR >= 10
TEST_F(RecoveryTest, VerifiedWalChainSurvivesACrash) {
  const auto chained = [](rdb::Options options) {
    options.track_and_verify_wals = true;
#if ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR >= 1103
    options.async_wal_precreate = true;
#endif
    options.write_buffer_size = 128 << 10;
    options.max_write_buffer_number = 20;
    options.min_write_buffer_number_to_merge = 19;
    return options;
  };
  const Db db = Open(chained(PluginOptions()), path_);
  PutRange(db.get(), 0, 400, 1000);
  ASSERT_GT(WalsIn(path_).size(), 2U);
  const std::vector<std::string> wals = WalsIn(path_);
  ASSERT_TRUE(std::any_of(wals.begin() + 2, wals.end(), HasPaddedSize));
  for (const auto& options : {PluginOptions(), StockOptions()}) {
    EXPECT_EQ(
        Recover(chained(options), path_, RecoveryMode::kPointInTimeRecovery),
        400);
  }
}
#endif

}  // namespace
}  // namespace prewal::test
