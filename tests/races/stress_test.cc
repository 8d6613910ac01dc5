// Everything that can touch a live WAL, all at once.

#include <array>
#include <fstream>
#include <sstream>
#include <thread>

#include "rocksdb/transaction_log.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"
#include "tests/scan/scan_bytes.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

constexpr int kWriters = 3;
constexpr int64_t kKeysPerWriter = 100'000'000;
constexpr size_t kValueBytes = 700;
constexpr int kRounds = 6;  // That each activity completes, at least.

using Counts = std::array<int64_t, kWriters>;

class StressTest : public DbTest,
                   public testing::WithParamInterface<const char*> {
 protected:
  StressTest() {
    options_.WAL_ttl_seconds = 100'000;
    options_.disable_auto_compactions = true;
    db_ = Open(options_, path_);
    secondary_ = OpenSecondary(options_, path_);
  }

  Counts Acknowledged() const {
    Counts counts;
    std::copy(acknowledged_.begin(), acknowledged_.end(), counts.begin());
    return counts;
  }

  // Each writer's keys are there without a gap, at least as far as `counts`.
  static void ExpectHolds(rdb::DB* db, const Counts& counts) {
    const std::unique_ptr<rdb::Iterator> entry(db->NewIterator({}));
    for (int writer = 0; writer < kWriters; ++writer) {
      const int64_t first = writer * kKeysPerWriter;
      entry->Seek(Key(first));
      for (int64_t index = first; index < first + counts[writer]; ++index) {
        ASSERT_TRUE(entry->Valid()) << index;
        ASSERT_EQ(entry->key().ToString(), Key(index));
        ASSERT_TRUE(entry->value() == Value(index, kValueBytes)) << index;
        entry->Next();
      }
    }
  }

  // Each activity returns whether its round counts.

  bool Write(int writer) {
    const int64_t index = writer * kKeysPerWriter + acknowledged_[writer];
    EXPECT_OK(Put(db_.get(), index, kValueBytes, /*sync=*/writer != 0));
    ++acknowledged_[writer];
    return true;
  }

  bool SyncWal() {
    EXPECT_OK(db_->SyncWAL());
    return true;
  }

  // Leaves each WAL time to earn padding and to be followed.
  bool Rotate() {
    if (acknowledged_[1] < next_rotation_ || !updates_followed_ ||
        !secondary_followed_) {
      return false;
    }
    ++rotation_edges_;
    EXPECT_OK(db_->Flush({}));
    ++rotation_edges_;
    next_rotation_ = acknowledged_[1] + 100;
    updates_followed_ = secondary_followed_ = false;
    return true;
  }

  // A follower that meets a rotation may fall behind on stock too, until its
  // next round.
  bool RotatedSince(int edges) const {
    return edges % 2 == 1 || edges != rotation_edges_;
  }

  bool FollowUpdates() {
    const int edges = rotation_edges_;
    const uint64_t latest = db_->GetLatestSequenceNumber();
    if (next_sequence_ > latest) return false;
    std::unique_ptr<rdb::TransactionLogIterator> updates;
    const rdb::Status status = db_->GetUpdatesSince(next_sequence_, &updates);
    for (; status.ok() && updates->Valid() && next_sequence_ <= latest;
         updates->Next()) {
      const rdb::BatchResult batch = updates->GetBatch();
      if (batch.sequence != next_sequence_) break;
      next_sequence_ += batch.writeBatchPtr->Count();
    }
    if (RotatedSince(edges)) return false;
    EXPECT_GT(next_sequence_, latest) << status.ToString();
    return updates_followed_ = true;
  }

  bool CatchUpSecondary() {
    const int edges = rotation_edges_;
    const Counts counts = Acknowledged();
    const rdb::Status status = secondary_->TryCatchUpWithPrimary();
    if (RotatedSince(edges)) return false;
    EXPECT_OK(status);
    ExpectHolds(secondary_.get(), counts);
    return secondary_followed_ = true;
  }

  static void ExpectStockCopy(const std::string& path, const Counts& counts) {
    for (const std::string& wal : WalsIn(path)) ExpectNoPadding(PeekFile(wal));
    ExpectHolds(OpenReadOnly(StockOptions(), path).get(), counts);
  }

  // A reader may meet half of an append, but never zeros.
  static void ExpectNoPadding(const std::string& wal) {
    const core::LogScan scan = ScanBytes(wal, std::nullopt);
    EXPECT_NE(scan.verdict, core::Verdict::kCorrupt);
    EXPECT_LT(scan.file_bytes - scan.data_end, 32U);
  }

  bool MakeCheckpoint() {
    const Counts counts = Acknowledged();
    const ScratchDir target;
    rdb::Checkpoint* raw = nullptr;
    EXPECT_OK(rdb::Checkpoint::Create(db_.get(), &raw));
    const std::unique_ptr<rdb::Checkpoint> checkpoint(raw);
    EXPECT_OK(checkpoint->CreateCheckpoint(target / "copy", UINT64_MAX));
    ExpectStockCopy(target / "copy", counts);
    return true;
  }

  bool BackUpAndRestore() {
    const Counts counts = Acknowledged();
    const ScratchDir target;
    rdb::BackupEngineOptions backup_options(target / "backups");
    backup_options.sync = false;
    rdb::BackupEngine* raw = nullptr;
    EXPECT_OK(rdb::BackupEngine::Open(backup_options, options_.env, &raw));
    const std::unique_ptr<rdb::BackupEngine> engine(raw);
    if (!engine) return false;
    EXPECT_OK(engine->CreateNewBackup(db_.get(), false));
    const std::string copy = target / "copy";
    EXPECT_OK(engine->RestoreDBFromLatestBackup(copy, copy));
    ExpectStockCopy(copy, counts);
    return true;
  }

  bool OpenFromOutside() {
    const DirectoryStats before = StatsOf(path_);
    // Lets each padding serve some commits first.
    if (!before.presizing || before.presized_syncs < next_opening_)
      return false;
    next_opening_ = before.presized_syncs + 30;
    const std::vector<std::string> wals = WalsIn(path_);
    if (wals.empty()) return false;
    std::ostringstream bytes;
    bytes << std::ifstream(wals.back()).rdbuf();  // Empty if it was archived.
    EXPECT_NE(ScanBytes(bytes.str(), std::nullopt).verdict,
              core::Verdict::kCorrupt);
    // The writers notice it at once.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (StatsOf(path_).lease_breaks == before.lease_breaks) return false;
    kernel_.AdvanceClock(11 * core::kSecondNanos);
    return true;
  }

  rdb::Options options_ = PluginOptions(std::string("mode=") + GetParam());
  Db db_;
  Db secondary_;
  std::array<std::atomic<int64_t>, kWriters> acknowledged_{};
  std::atomic<int> rotation_edges_{0};  // Odd during a rotation.
  std::atomic<bool> updates_followed_{false};
  std::atomic<bool> secondary_followed_{false};
  // Each belongs to one activity.
  int64_t next_rotation_ = 100;
  uint64_t next_sequence_ = 1;
  uint64_t next_opening_ = 0;
};

TEST_P(StressTest, EveryReaderFindsEveryAcknowledgedWrite) {
  std::vector<std::function<bool()>> activities = {
      [&] { return SyncWal(); },        [&] { return Rotate(); },
      [&] { return FollowUpdates(); },  [&] { return CatchUpSecondary(); },
      [&] { return MakeCheckpoint(); }, [&] { return BackUpAndRestore(); },
      [&] { return OpenFromOutside(); }};
  for (int writer = 0; writer < kWriters; ++writer) {
    activities.emplace_back([this, writer] { return Write(writer); });
  }

  std::atomic<size_t> unfinished{activities.size()};
  std::vector<std::thread> threads;
  threads.reserve(activities.size());
  for (const auto& activity : activities) {
    threads.emplace_back([&] {
      for (int rounds = 0; unfinished > 0 && !HasFailure();) {
        EXPECT_NO_THROW(if (activity() && ++rounds == kRounds)-- unfinished);
        std::this_thread::sleep_for(std::chrono::microseconds(500));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();

  const DirectoryStats stats = StatsOf(path_);
  EXPECT_GE(stats.lease_breaks, uint64_t{kRounds});
  EXPECT_GE(stats.activations, stats.lease_breaks);
  EXPECT_GT(stats.presized_syncs, 100U);
  EXPECT_EQ(stats.fallbacks.count("io_error"), 0U);

  secondary_.reset();
  db_.reset();
  rdb::Options strict = StockOptions();
  strict.wal_recovery_mode = RecoveryMode::kAbsoluteConsistency;
  ExpectHolds(Open(strict, path_).get(), Acknowledged());
}

INSTANTIATE_TEST_SUITE_P(Modes, StressTest, testing::Values("zeros", "auto"),
                         [](const auto& mode) { return mode.param; });

}  // namespace
}  // namespace prewal::test
