// LevelDB on a crashed WAL, under the preload.

#include <memory>

#include "leveldb/db.h"
#include "tests/preload/fixture.h"

namespace prewal::test {
namespace {

// The parameter is reuse_logs.
class CrashedLevelDbTest : public testing::TestWithParam<bool> {
 protected:
  // Expects exactly the keys in `expected`, one letter each, and adds `key`.
  void OpenAndPut(const std::string& expected, const std::string& key) {
    leveldb::Options options;
    options.create_if_missing = true;
    options.paranoid_checks = true;
    options.reuse_logs = GetParam();
    leveldb::DB* opened = nullptr;
    ASSERT_EQ(leveldb::DB::Open(options, dir_.path(), &opened).ToString(),
              "OK");
    const std::unique_ptr<leveldb::DB> db(opened);
    const std::unique_ptr<leveldb::Iterator> entry(db->NewIterator({}));
    std::string keys;
    for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
      keys += entry->key().ToString();
    }
    EXPECT_EQ(keys, expected);
    EXPECT_TRUE(db->Put({}, key, std::string(40000, 'v')).ok());
  }

  ScratchDir dir_;
};

TEST_P(CrashedLevelDbTest, TearIsCutOnlyWhenTheEngineWrites) {
  OpenAndPut("", "a");
  const std::string wal = WalsIn(dir_.path()).back();
  const std::string whole = ReadFile(wal);
  const std::string torn = Padded(whole + LogBuilder().Add(99).substr(0, 50));
  PlantAt(wal, torn);
  EXPECT_EQ(std::filesystem::file_size(wal), whole.size());
  EXPECT_TRUE(ReadUnseen(wal) == torn);

  OpenAndPut("a", "b");
  EXPECT_EQ(WalsIn(dir_.path()).back() == wal, GetParam());
  EXPECT_EQ(FileSize(wal + ".cut-" + std::to_string(whole.size())), 50U);
  OpenAndPut("ab", "c");
}

INSTANTIATE_TEST_SUITE_P(ReuseLogs, CrashedLevelDbTest, testing::Bool());

}  // namespace
}  // namespace prewal::test
