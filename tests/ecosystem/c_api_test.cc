#include "prewal/c.h"
#include "rocksdb/c.h"
#include "tests/support/test_db.h"

#ifdef PREWAL_WITH_LEVELDB
#include "leveldb/c.h"
#endif

namespace prewal::test {
namespace {

using CApiTest = DbTest;
using testing::IsSubstring;

std::string Take(char* text) {
  std::string copy = text != nullptr ? text : "";
  prewal_free(text);
  return copy;
}

TEST_F(CApiTest, BadOptionGivesAMessage) {
  EXPECT_STREQ(prewal_version(), PREWAL_VERSION);
  char* error = nullptr;
  EXPECT_EQ(prewal_rocksdb_env_create("nosuch=1", &error), nullptr);
  EXPECT_EQ(prewal_rocksdb_env_create("mode=fast", &error), nullptr);
  EXPECT_PRED_FORMAT2(IsSubstring, "'fast' for mode: expected", Take(error));
  EXPECT_EQ(prewal_rocksdb_env_create("mode=fast", nullptr), nullptr);
}

TEST_F(CApiTest, RocksDbWritesThroughTheEnvAndDestroysIt) {
  char* error = nullptr;
  rocksdb_env_t* env = prewal_rocksdb_env_create(nullptr, &error);
  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_options_set_env(options, env);
  rocksdb_writeoptions_t* synced = rocksdb_writeoptions_create();
  rocksdb_writeoptions_set_sync(synced, 1);
  rocksdb_t* db = rocksdb_open(options, path_.c_str(), &error);
  ASSERT_EQ(Take(error), "");
  for (int i = 0; i < 40; ++i) rocksdb_put(db, synced, "k", 1, "v", 1, &error);

  const auto counter = [&](const char* name) {
    uint64_t value = 0;
    return prewal_rocksdb_counter(path_.c_str(), name, &value) == 0
               ? static_cast<int64_t>(value)
               : -1;
  };
  EXPECT_EQ(counter("presizing"), 1);
  EXPECT_EQ(counter("presized_syncs"), 8);
  EXPECT_EQ(counter("presized_sync_micros") + counter("plain_sync_micros"),
            counter("sync_micros"));
  EXPECT_EQ(counter("fallbacks.rarely_synced"), 1);
  EXPECT_EQ(counter("fallbacks.io_error"), 0);
  EXPECT_EQ(counter("fallbacks.nosuch"), -1);
  uint64_t value = 0;
  EXPECT_EQ(prewal_rocksdb_counter("/", "presizing", &value), -1);
  EXPECT_PRED_FORMAT2(IsSubstring, path_ + "\",kind=\"plain\"} 32\n",
                      Take(prewal_rocksdb_metrics()));
  rocksdb_close(db);
  rocksdb_writeoptions_destroy(synced);
  rocksdb_options_destroy(options);
  rocksdb_env_destroy(env);
}

#ifdef PREWAL_WITH_LEVELDB
TEST_F(CApiTest, LevelDbWritesThroughTheEnvAndDestroysIt) {
  char* error = nullptr;
  leveldb_env_t* env = prewal_leveldb_env_create("mode=zeros", &error);
  leveldb_options_t* options = leveldb_options_create();
  leveldb_options_set_create_if_missing(options, 1);
  leveldb_options_set_env(options, env);
  leveldb_writeoptions_t* plain = leveldb_writeoptions_create();
  leveldb_t* db = leveldb_open(options, path_.c_str(), &error);
  ASSERT_EQ(Take(error), "");
  leveldb_put(db, plain, "k", 1, "v", 1, &error);

  uint64_t activations = 0;
  EXPECT_EQ(prewal_leveldb_counter(path_.c_str(), "activations", &activations),
            0);
  EXPECT_EQ(activations, 1U);
  EXPECT_PRED_FORMAT2(IsSubstring, path_, Take(prewal_leveldb_metrics()));
  leveldb_close(db);
  leveldb_writeoptions_destroy(plain);
  leveldb_options_destroy(options);
  leveldb_env_destroy(env);
}
#endif

}  // namespace
}  // namespace prewal::test
