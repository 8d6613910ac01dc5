// What readers cost a busy writer, and what `prewal status` says of them.

#include <unistd.h>

#include "tests/backup/fixture.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

using nlohmann::json;

class ReaderTest : public BusyDatabaseTest,
                   public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    BusyDatabaseTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    StartWriter(GetParam());
    ASSERT_TRUE(BecomesPadded());
  }

  void ExpectStatusShowsWriter(int64_t pid) {
    ASSERT_TRUE(Eventually([&] { return Status()["presized_share"] == 1; }))
        << Status();
    const json status = Status();
    EXPECT_EQ(status["pid"], pid);
    EXPECT_EQ(status["open"], true);
    EXPECT_EQ(status["presizing"], true);
  }
};

TEST_P(ReaderTest, WalGoesOnWithStocksBytes) {
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(BecomesPadded());
    const ino_t opened = WalInode();
    ReadFile(Wal());
    AwaitWrites(50);
    ASSERT_TRUE(Eventually([&] { return WalInode() != opened; }));
  }
  ASSERT_TRUE(BecomesPadded());
  AwaitWrites(50);
  const std::string path = Wal();
  const uint64_t padded_bytes = FileSize(path);
  const int64_t keys = Tell("rest");
  // Each listing of the directory would put the trim off.
  ASSERT_TRUE(Eventually([&] { return FileSize(path) < padded_bytes; }));
  const std::string wal = ReadFile(path);

  db_ = scratch_ / "stock";
  StartRestingWriter(GetParam() == "leveldb" ? "leveldb" : "stock", "mode=off");
  Tell(std::to_string(keys));
  EXPECT_TRUE(wal == ReadFile(Wal()));
}

TEST_P(ReaderTest, OneEveryFewSecondsLeavesMostSyncsPresized) {
  for (int i = 0; i < 3; ++i) {
    ReadFile(Wal());
    sleep(5);
  }
  const json status = Status();
  EXPECT_GT(status["presized_syncs"], status["plain_syncs"]);
}

TEST_P(ReaderTest, ListingAndStatusMoveNothing) {
  const ino_t inode = WalInode();
  const json plain_syncs = Status()["plain_syncs"];
  for (int i = 0; i < 10; ++i) {
    OutputOf({"ls", "-l", db_});
    OutputOf({"du", db_});
    AwaitWrites(10);
  }
  OutputOf({PREWAL_COMMAND, "status"});
  EXPECT_EQ(Status()["plain_syncs"], plain_syncs);
  EXPECT_EQ(WalInode(), inode);
}

TEST_P(ReaderTest, StatusNamesASecondary) {
  if (GetParam() == "leveldb") GTEST_SKIP() << "LevelDB has no secondary";
  EXPECT_EQ(Status()["readers"], nullptr);
  rdb::Options options = StockOptions();
  options.max_open_files = -1;
  const Db secondary = OpenSecondary(options, db_);
  json status;
  ASSERT_TRUE(Eventually([&] {
    const std::string key = std::to_string(Tell("switch") - 1);
    AwaitWrites(50);
    EXPECT_OK(secondary->TryCatchUpWithPrimary());
    std::string value;
    EXPECT_OK(secondary->Get({}, key, &value));
    status = Status();
    return status["reason"] == "being_read";
  })) << status;
  EXPECT_EQ(status["readers"],
            json::array({{{"pid", getpid()}, {"command", "backup_test"}}}));
}

TEST_P(ReaderTest, StatusFollowsTheWriterIntoAChild) {
  const int64_t child = Tell("fork");
  ASSERT_NE(child, writer_->pid());
  ExpectStatusShowsWriter(child);
  writer_->Wait();
}

TEST_P(ReaderTest, StatusAndPauseFindADaemon) {
  const int64_t daemon = Tell("daemon");
  ASSERT_NE(daemon, writer_->pid());
  ExpectStatusShowsWriter(daemon);
  OutputOf({PREWAL_COMMAND, "pause", db_});
  EXPECT_FALSE(IsPadded());
  writer_->Wait();
}

INSTANTIATE_TEST_SUITE_P(On, ReaderTest, testing::ValuesIn(Routes()),
                         [](const auto& route) { return route.param; });

}  // namespace
}  // namespace prewal::test
