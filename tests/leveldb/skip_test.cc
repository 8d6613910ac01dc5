// Skips, as stock LevelDB reads them.

#include <gtest/gtest.h>

#include "leveldb/db.h"
#include "prewal/leveldb.h"
#include "tests/scan/every_offset.h"
#include "tests/support/log_builder.h"

namespace prewal::test {
namespace {

class LevelDbSkipTest : public testing::Test {
 protected:
  LevelDbSkipTest() {
    options_.create_if_missing = true;
    options_.paranoid_checks = true;
    // So an open neither flushes the log nor replaces it.
    options_.reuse_logs = true;
    options_.write_buffer_size = core::kGiB;
  }

  std::unique_ptr<leveldb::DB> OpenOrNull(const std::string& path) const {
    leveldb::DB* db = nullptr;
    EXPECT_EQ(leveldb::DB::Open(options_, path, &db).ToString(), "OK");
    return std::unique_ptr<leveldb::DB>(db);
  }

  Entries EntriesIn(const std::string& path) const {
    const auto db = OpenOrNull(path);
    return db ? EntriesOf(db.get()) : Entries();
  }

  const ScratchDir dir_{ScratchDir::Medium::kMemoryIfPossible};
  leveldb::Options options_;
};

TEST_F(LevelDbSkipTest, RecordIsStretchedFromEveryOffset) {
  auto db = OpenOrNull(dir_.path());
  ASSERT_NE(db, nullptr);
  const std::string log = WalsIn(dir_.path()).back();
  const std::vector<uint64_t> offsets = EndRecordsEverywhere(db.get(), log);
  ASSERT_FALSE(offsets.empty());
  const Entries expected = EntriesOf(db.get());
  db.reset();
  ForEachShareOfSkips(log, offsets,
                      [&] { EXPECT_TRUE(EntriesIn(dir_.path()) == expected); });
}

TEST_F(LevelDbSkipTest, ReusedLogKeepsWhatIsWrittenBehindASkipOrItsTear) {
  std::unique_ptr<leveldb::Env> env;
  ASSERT_TRUE(NewEnv("mode=zeros", &env).ok());
  leveldb::WriteOptions synced;
  synced.sync = true;
  for (const size_t lost_bytes : {0, 1, 1000, 20000}) {
    SCOPED_TRACE(lost_bytes);
    const std::string path = dir_ / std::to_string(lost_bytes);
    options_.env = leveldb::Env::Default();
    auto db = OpenOrNull(path);
    ASSERT_TRUE(db && db->Put({}, "a", "before").ok());
    const std::string log = WalsIn(path).back();
    const uint64_t offset = FileSize(log);
    ASSERT_TRUE(db->Put({}, "b", "stretched").ok());
    Entries expected = EntriesOf(db.get());
    db.reset();
    const std::string file = Skipped(ReadFile(log), offset);
    WriteFile(log, file.substr(0, file.size() - lost_bytes));
    if (lost_bytes > 0) expected.pop_back();

    options_.env = env.get();
    db = OpenOrNull(path);
    expected.emplace_back("c", std::string(100000, 'v'));
    ASSERT_TRUE(db && db->Put(synced, "c", expected.back().second).ok());
    EXPECT_EQ(WalsIn(path).back() == log, lost_bytes == 0);
    SnapshotDirectory(path, dir_ / "killed");
    db.reset();
    EXPECT_TRUE(EntriesIn(dir_ / "killed") == expected);
    options_.env = leveldb::Env::Default();
    EXPECT_TRUE(EntriesIn(path) == expected);
  }
}

}  // namespace
}  // namespace prewal::test
