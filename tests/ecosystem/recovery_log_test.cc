// A recovery that removes padding logs it, with no write afterwards.

#include "tests/support/log_builder.h"
#include "tests/support/test_db.h"

#ifdef PREWAL_WITH_LEVELDB
#include "leveldb/db.h"
#include "prewal/leveldb.h"
#endif

namespace prewal::test {
namespace {

class RecoveryLogTest : public DbTest {
 protected:
  void PadAsACrashWould() { WriteFile(Wal(), Padded(ReadFile(Wal()))); }

  void ExpectLogged() {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "prewal: removed the padding",
                        ReadFile(path_ + "/LOG"));
  }
};

TEST_F(RecoveryLogTest, RocksDb) {
  PutRange(Open(StockOptions(), path_).get(), 0, 1);
  PadAsACrashWould();
  const Db db = Open(PluginOptions(), path_);
  ExpectLogged();
}

#ifdef PREWAL_WITH_LEVELDB
TEST_F(RecoveryLogTest, LevelDb) {
  leveldb::Options options;
  options.create_if_missing = true;
  leveldb::DB* db = nullptr;
  ASSERT_OK(leveldb::DB::Open(options, path_, &db));
  EXPECT_OK(db->Put({}, "k", "v"));
  delete db;
  PadAsACrashWould();
  std::unique_ptr<leveldb::Env> env;
  ASSERT_OK(NewEnv(Options(), &env));
  options.env = env.get();
  ASSERT_OK(leveldb::DB::Open(options, path_, &db));
  ExpectLogged();
  delete db;
}
#endif

}  // namespace
}  // namespace prewal::test
