// Everything that reads a live WAL sees what it would on stock.

#include <filesystem>
#include <thread>

#include "rocksdb/transaction_log.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

// Starts with 100 keys in a pre-sized WAL.
class ReadersTest : public DbTest {
 protected:
  ReadersTest() {
    PutRange(Open(StockOptions(), stock_path_).get(), 0, 100, 200, false);
    stock_wal_ = ReadFile(WalsIn(stock_path_).back());
    options_.WAL_ttl_seconds = 1000;
    db_ = Open(options_, path_);
    PutRange(db_.get(), 0, 100);
    EXPECT_GT(FileSize(Wal()), stock_wal_.size());
  }

  void ExpectStockCopy(const std::string& directory) {
    EXPECT_TRUE(ReadFile(WalsIn(directory).back()) == stock_wal_);
    EXPECT_EQ(
        Recover(StockOptions(), directory, RecoveryMode::kAbsoluteConsistency),
        100);
  }

  void ExpectUndisturbed() {
    // The preload's counters are out of our reach.
    if (IsPreloaded()) {
      EXPECT_TRUE(HasPaddedSize(Wal()));
      return;
    }
    EXPECT_TRUE(StatsOf(path_).presizing);
    EXPECT_EQ(StatsOf(path_).lease_breaks, 0U);
  }

  rdb::Options options_ = PluginOptions();
  std::string stock_wal_;
  Db db_;
};

TEST_F(ReadersTest, UpdatesIteratorFollowsTheTail) {
  std::unique_ptr<rdb::TransactionLogIterator> updates;
  ASSERT_OK(db_->GetUpdatesSince(100, &updates));
  for (int64_t index = 100; index < 300; ++index) {
    updates->Next();
    ASSERT_FALSE(updates->Valid());
    ASSERT_OK(updates->status());
    PutRange(db_.get(), index, index + 1, 2500);
    updates->Next();
    ASSERT_TRUE(updates->Valid());
    ASSERT_EQ(updates->GetBatch().sequence, static_cast<uint64_t>(index + 1));
  }
  ExpectUndisturbed();
}

TEST_F(ReadersTest, SizesAreLogical) {
  rdb::VectorLogPtr wals;
  ASSERT_OK(db_->GetSortedWalFiles(wals));
  EXPECT_EQ(wals.back()->SizeFileBytes(), stock_wal_.size());
  std::vector<rdb::Env::FileAttributes> files;
  ASSERT_OK(options_.env->GetChildrenFileAttributes(path_, &files));
  const auto wal = std::find_if(files.begin(), files.end(), [&](auto& file) {
    return path_ + "/" + file.name == Wal();
  });
  ASSERT_NE(wal, files.end());
  EXPECT_EQ(wal->size_bytes, stock_wal_.size());
  ExpectUndisturbed();
}

TEST_F(ReadersTest, SecondaryAndReadOnlyInThisProcess) {
  const Db secondary = OpenSecondary(PluginOptions(), path_);
  for (int64_t count = 200; count <= 400; count += 100) {
    PutRange(db_.get(), count - 100, count, 1000);
    ASSERT_OK(secondary->TryCatchUpWithPrimary());
    EXPECT_EQ(CountPrefix(secondary.get()), count);
    EXPECT_EQ(CountPrefix(OpenReadOnly(PluginOptions(), path_).get()), count);
  }
  ExpectUndisturbed();
}

TEST_F(ReadersTest, SecondaryInAnotherProcess) {
  int64_t count = 100;
  for (const char* kind : {"stock", "prewal"}) {
    ASSERT_TRUE(HasPaddedSize(Wal()));
    Subprocess secondary({PREWAL_TEST_SECONDARY, kind, path_});
    for (int round = 0; round < 4; ++round, count += 50) {
      secondary.WriteLine("");
      ASSERT_EQ(secondary.ReadLine(), std::to_string(count));
      kernel_.AdvanceClock(15 * core::kSecondNanos);
      PutRange(db_.get(), count, count + 50, 1000);
    }
    ASSERT_EQ(secondary.Wait(), 0);
    kernel_.AdvanceClock(2 * core::kSecondNanos);
    // The background must first move the WAL that the secondary had opened.
    ASSERT_TRUE(Eventually([&] {
      PutRange(db_.get(), count, count + 1);
      ++count;
      return HasPaddedSize(Wal());
    }));
  }
}

TEST_F(ReadersTest, SecondaryThatMayHaveMissedAWriteGetsAnError) {
  if (IsPreloaded()) GTEST_SKIP() << "the preload's calls cannot be hooked";
  std::optional<Subprocess> secondary;
  const std::thread::id writer = std::this_thread::get_id();
  {
    // Its whole opening falls between the check for readers and the write.
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.op == Op::kPwrite && std::this_thread::get_id() == writer &&
          !secondary) {
        secondary.emplace(
            std::vector<std::string>{PREWAL_TEST_SECONDARY, "stock", path_});
        secondary->WriteLine("");
        EXPECT_EQ(secondary->ReadLine(), "100");
      }
      return proceed();
    });
    PutRange(db_.get(), 100, 110);
  }
  secondary->WriteLine("");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Corruption",
                      secondary->ReadLine().value_or(""));
  EXPECT_EQ(Recover(StockOptions(), path_, RecoveryMode::kAbsoluteConsistency),
            110);
}

TEST_F(ReadersTest, PlainCopy) {
  ASSERT_EQ(Subprocess({"cp", "-r", path_, dir_ / "copy"}).Wait(), 0);
  for (const RecoveryMode mode : kRecoveryModes) {
    EXPECT_EQ(Recover(PluginOptions(), dir_ / "copy", mode), 100);
  }
  EXPECT_EQ(Recover(StockOptions(), dir_ / "copy",
                    RecoveryMode::kPointInTimeRecovery),
            100);
}

TEST_F(ReadersTest, Checkpoint) {
  rdb::Checkpoint* raw = nullptr;
  ASSERT_OK(rdb::Checkpoint::Create(db_.get(), &raw));
  const std::unique_ptr<rdb::Checkpoint> checkpoint(raw);
  ASSERT_OK(checkpoint->CreateCheckpoint(dir_ / "checkpoint", UINT64_MAX));
  ExpectUndisturbed();
  ExpectStockCopy(dir_ / "checkpoint");
}

TEST_F(ReadersTest, BackupAndRestoreThroughEitherEnv) {
  for (rdb::Env* env : {PluginOptions("mode=zeros").env, rdb::Env::Default()}) {
    ExpectUndisturbed();
    const ScratchDir backups;
    const ScratchDir restored;
    rdb::BackupEngine* raw = nullptr;
    ASSERT_OK(rdb::BackupEngine::Open(rdb::BackupEngineOptions(backups.path()),
                                      env, &raw));
    const std::unique_ptr<rdb::BackupEngine> engine(raw);
    ASSERT_OK(engine->CreateNewBackup(db_.get(), false));
    ASSERT_OK(
        engine->RestoreDBFromLatestBackup(restored.path(), restored.path()));
    ExpectStockCopy(restored.path());
    DirectoryStats stats;
    EXPECT_TRUE(GetStats(restored.path(), &stats).IsNotFound());
  }
}

TEST_F(ReadersTest, LinkedWalIsSealed) {
  ASSERT_OK(options_.env->LinkFile(Wal(), dir_ / "000001.log"));
  EXPECT_EQ(FileSize(dir_ / "000001.log"), stock_wal_.size());
  PutRange(db_.get(), 100, 200);
  EXPECT_FALSE(HasPaddedSize(Wal()));
}

TEST_F(ReadersTest, ArchivedWalIsStock) {
  ASSERT_OK(db_->Flush({}));
  ASSERT_TRUE(Eventually([&] { return !WalsIn(path_ + "/archive").empty(); }));
  EXPECT_TRUE(PeekFile(WalsIn(path_ + "/archive").back()) == stock_wal_);
}

}  // namespace
}  // namespace prewal::test
