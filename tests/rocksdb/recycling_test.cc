// What docs/recycling.md says of prewal where recycle_log_file_num loses
// writes.

#include "rocksdb/snapshot.h"
#include "rocksdb/sst_file_writer.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

class RecyclingTest : public DbTest {
 protected:
  static constexpr int64_t kKeys = 500;

  // Leaves the keys below kKeys, all synced. The last ones are in two WALs, and
  // an ingestion has taken a sequence number between the two.
  void WriteAroundAnIngestion(rdb::Options options) {
    options.max_write_buffer_number = 4;
    db_ = Open(options, path_);
    // Recycling needs old WALs that are longer than the new ones.
    for (int64_t from = 0; from < 300; from += 100) {
      PutRange(db_.get(), from, from + 100, 500);
      ASSERT_OK(db_->Flush({}));
    }
    PutRange(db_.get(), 300, 400, 100);

    // This stands for a flush that is still running at the crash.
    ASSERT_OK(db_->PauseBackgroundWork());
    rdb::FlushOptions in_background;
    in_background.wait = false;
    ASSERT_OK(db_->Flush(in_background));

    ASSERT_NO_FATAL_FAILURE(IngestUnderASnapshot(400));
    PutRange(db_.get(), 401, kKeys, 100);
  }

  void IngestUnderASnapshot(int64_t index) {
    const std::string table = dir_ / "ingested.sst";
    rdb::SstFileWriter writer({}, StockOptions());
    ASSERT_OK(writer.Open(table));
    ASSERT_OK(writer.Put(Key(index), Value(index, 100)));
    ASSERT_OK(writer.Finish());
    const rdb::SequenceNumber before = db_->GetLatestSequenceNumber();
    const rdb::ManagedSnapshot snapshot(db_.get());
    ASSERT_OK(db_->IngestExternalFile({table}, {}));
    ASSERT_EQ(db_->GetLatestSequenceNumber(), before + 1);
  }

  Db db_;
};

TEST_F(RecyclingTest, PresizingLosesNothingAfterAnIngestionAndACrash) {
  ASSERT_NO_FATAL_FAILURE(WriteAroundAnIngestion(PluginOptions()));
  ASSERT_TRUE(HasPaddedSize(Wal()));
  for (const RecoveryMode mode : kRecoveryModes) {
    EXPECT_EQ(Recover(PluginOptions(), path_, mode), kKeys);
    EXPECT_EQ(Recover(StockOptions(), path_, mode), kKeys);
  }
}

// This shows that the writes above do meet the fault. If a release of RocksDB
// repairs it, the manual must say so.
TEST_F(RecyclingTest, RecyclingLosesTheWritesBehindTheIngestion) {
  rdb::Options options = StockOptions();
  options.recycle_log_file_num = 3;
  ASSERT_NO_FATAL_FAILURE(WriteAroundAnIngestion(options));
  if (db_->GetDBOptions().recycle_log_file_num == 0) {
    GTEST_SKIP()
        << "this RocksDB does not recycle in its default recovery mode";
  }
  EXPECT_EQ(Recover(options, path_, options.wal_recovery_mode), 401);
}

}  // namespace
}  // namespace prewal::test
