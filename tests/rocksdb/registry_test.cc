// The ways to switch the plugin on.

#include "rocksdb/convenience.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

using testing::IsSubstring;

class RegistryTest : public DbTest {
 protected:
  RegistryTest() { Register(); }

  rdb::Status Create(const std::string& uri) {
    fs_.reset();
    return rdb::FileSystem::CreateFromString({}, uri, &fs_);
  }

  std::string Option(const char* name) {
    std::string value;
    EXPECT_OK(fs_->GetOption({}, name, &value));
    return value;
  }

  std::shared_ptr<rdb::FileSystem> fs_;
};

TEST_F(RegistryTest, TakesEveryLikelySpelling) {
  for (const char* uri : {"id=prewal;mode=zeros;prealloc_bytes=64M",
                          "id=PreWAL; MODE=Zeros; Prealloc_Bytes=64 MiB;",
                          "id=prewal;mode=zeros;;prealloc_bytes=64M",
                          "id = PreWAL;mode=zeros;prealloc_bytes=64M;;",
                          "{id=prewal;;mode=zeros;prealloc_bytes=64M}",
                          ";id=prewal;mode=zeros;prealloc_bytes=64M",
                          "ID=prewal;mode=zeros;prealloc_bytes=64M",
                          "mode=zeros;;id=prewal;prealloc_bytes=64M",
                          " prewal ; mode=zeros;prealloc_bytes=64M",
                          "prewal:mode=zeros;prealloc_bytes=64M",
                          "prewal;mode=zeros;prealloc_bytes=64m",
                          "prewal://mode=zeros;prealloc_bytes=64MB"}) {
    SCOPED_TRACE(uri);
    ASSERT_OK(Create(uri));
    ASSERT_NE(fs_, nullptr);
    EXPECT_EQ(Option("mode"), "zeros");
    EXPECT_EQ(Option("prealloc_bytes"), "64M");
  }
}

TEST_F(RegistryTest, SerialisesToWhatItReads) {
  ASSERT_OK(Create("id=prewal;mode=sparse;guard_readers=false"));
  const auto original = fs_;
  std::string mismatch;
  ASSERT_OK(Create(original->ToString({})));
  EXPECT_TRUE(fs_->AreEquivalent({}, original.get(), &mismatch));
  ASSERT_OK(Create("prewal"));
  EXPECT_FALSE(fs_->AreEquivalent({}, original.get(), &mismatch));
}

TEST_F(RegistryTest, RefusesBadOptionsByName) {
  const std::pair<std::string, const char*> cases[] = {
      {"mode=turbo", "for mode: expected auto, zeros"},
      {"prealloc_bytes=-5", "for prealloc_bytes: expected a size"},
      {"prealloc_bytes=99999999999999999999", "for prealloc_bytes: expected"},
      {"prealoc_bytes=1M", "unknown option 'prealoc_bytes': expected one of"},
      {"target=nosuch", "Could not load FileSystem: nosuch"},
  };
  for (const auto& [option, message] : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, message,
                        Create("id=prewal;" + option).ToString());
    EXPECT_FALSE(Create("prewal;" + option).ok());
    rdb::Options options;
    const rdb::Status status = rdb::GetOptionsFromString(
        options, "env={id=prewal;" + option + "}", &options);
    EXPECT_PRED_FORMAT2(IsSubstring, message, status.ToString());
  }
}

TEST_F(RegistryTest, SaysWhatIsWrongWithANearMiss) {
  const std::pair<std::string, const char*> cases[] = {
      {"id=prewal;guard_readers", "'guard_readers' has no '='"},
      {"mode=off;log_file;id=prewal", "'log_file' has no '='"},
      {"id=prewal;=zeros", "unknown option ''"},
      {"id=prewal;;mode=turbo", "for mode: expected"},
      {"id=prewal;;target=posix", "'target' needs"},
      {"id=prewal,mode=zeros", "only ';' separates"},
      {"id=prewal mode=zeros", "only ';' separates"},
      {"id=prewal\r\nmode=zeros", "only ';' separates"},
      {"prewal,mode=zeros", "only ';' separates"},
      {"mode=zeros,id=prewal", "only ';' separates"},
      {"id=prewal;log_file=/o.txt,mode=off", "only ';' separates"},
      {"'id=prewal;mode=zeros'", "remove the quotes"},
      {"id=\"prewal\"", "remove the quotes"},
      {"id=prewal;mode='zeros'", "remove the quotes"},
  };
  for (const auto& [uri, message] : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, message, Create(uri).ToString()) << uri;
    rdb::Env* env = nullptr;
    EXPECT_PRED_FORMAT2(IsSubstring, message,
                        rdb::Env::CreateFromString({}, uri, &env).ToString())
        << uri;
  }
}

TEST_F(RegistryTest, LeavesOthersIdsAlone) {
  for (const char* uri : {"prewal2", "prewal_fs://x", "other://host/prewal",
                          "other://host?id=prewal", "id=other;;mode=off",
                          "model://host/prewal"}) {
    EXPECT_OK(Create(uri)) << uri;
    EXPECT_EQ(fs_, nullptr) << uri;
  }
}

TEST_F(RegistryTest, EnvWorksInAnOptionsString) {
  for (const std::string env :
       {"prewal", "{id=prewal;mode=off}", "{id=prewal;;mode=off}"}) {
    rdb::Options options;
    ASSERT_OK(
        rdb::GetOptionsFromString(StockOptions(), "env=" + env, &options));
    const Db db = Open(options, path_);
    PutRange(db.get(), 0, 50);
    EXPECT_EQ(StatsOf(path_).reason, env == "prewal" ? "" : "off");
  }
}

TEST_F(RegistryTest, CppApiChecksItsOptions) {
  Options options;
  ASSERT_OK(ParseOptions("mode=zeros", &options));
  std::unique_ptr<rdb::Env> env;
  ASSERT_OK(NewEnv(options, &env));
  rdb::Options db_options = StockOptions();
  db_options.env = env.get();
  PutRange(Open(db_options, path_).get(), 0, 1);
  EXPECT_EQ(StatsOf(path_ + "/../db/").presized_syncs, 1U);
  EXPECT_EQ(StatsOf(path_).reason, "closed");

  options.max_flush_bytes = 0;
  EXPECT_TRUE(NewEnv(options, &env).IsInvalidArgument());
}

#ifdef PREWAL_DB_BENCH
TEST_F(RegistryTest, UnmodifiedDbBenchLoadsTheLibrary) {
  Subprocess bench(
      {PREWAL_DB_BENCH, "--fs_uri=id=prewal;mode=zeros", "--benchmarks=fillseq",
       "--sync=1", "--num=100", "--db=" + path_},
      {"LD_PRELOAD=" PREWAL_LIBRARY});
  std::string output;
  ASSERT_EQ(bench.Wait(&output), 0) << output;
  EXPECT_EQ(output.find("prewal:"), std::string::npos);
  EXPECT_PRED_FORMAT2(IsSubstring, "prewal: pre-sizing the WAL",
                      ReadFile(path_ + "/LOG"));
}
#endif

}  // namespace
}  // namespace prewal::test
