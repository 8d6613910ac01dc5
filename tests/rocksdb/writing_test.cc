// Writing through the plugin, with stock RocksDB as the oracle.

#include <fcntl.h>
#include <linux/magic.h>

#include <filesystem>
#include <functional>

#include "rocksdb/convenience.h"
#include "rocksdb/env_encryption.h"
#include "rocksdb/iostats_context.h"
#include "rocksdb/perf_level.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

using testing::IsSubstring;
using WritingTest = DbTest;

struct Variant {
  const char* name;
  void (*apply)(rdb::Options* options);
};

void PrintTo(const Variant& variant, std::ostream* out) {
  *out << variant.name;
}

const Variant kVariants[] = {
    {"Default", [](rdb::Options*) {}},
    {"Fsync", [](rdb::Options* o) { o->use_fsync = true; }},
    {"NoFallocate", [](rdb::Options* o) { o->allow_fallocate = false; }},
    {"ManualFlush", [](rdb::Options* o) { o->manual_wal_flush = true; }},
    {"TwoQueues", [](rdb::Options* o) { o->two_write_queues = true; }},
    {"Compressed", [](rdb::Options* o) { o->wal_compression = rdb::kZSTD; }},
    {"MmapReads", [](rdb::Options* o) { o->allow_mmap_reads = true; }},
    {"Handoff",
     [](rdb::Options* o) {
       o->checksum_handoff_file_types.Add(rdb::kWalFile);
     }},
    {"Recyclable",
     [](rdb::Options* o) {
       o->recycle_log_file_num = 2;
       o->wal_recovery_mode = RecoveryMode::kSkipAnyCorruptedRecords;
     }},
};

class VariantTest : public DbTest, public testing::WithParamInterface<Variant> {
 protected:
  static rdb::Options Varied(rdb::Options options) {
    GetParam().apply(&options);
    return options;
  }
};

INSTANTIATE_TEST_SUITE_P(Options, VariantTest, testing::ValuesIn(kVariants),
                         testing::PrintToStringParamName());

TEST_P(VariantTest, PresizesRecoversAndClosesAsStock) {
  PutRange(Open(Varied(StockOptions()), stock_path_).get(), 0, 150, 3000);
  const std::string stock_wal = WalsIn(stock_path_).back();

  Db db = Open(Varied(PluginOptions()), path_);
  PutRange(db.get(), 0, 150, 3000);
  EXPECT_GT(FileSize(Wal()), FileSize(stock_wal));
  EXPECT_TRUE(HasPaddedSize(Wal()));
  for (const auto& options : {PluginOptions(), StockOptions()}) {
    EXPECT_EQ(
        Recover(Varied(options), path_, RecoveryMode::kAbsoluteConsistency),
        150);
  }
  db.reset();

  EXPECT_TRUE(ReadFile(Wal()) == ReadFile(stock_wal));
  struct stat ours {};
  struct stat stock {};
  ASSERT_EQ(stat(Wal().c_str(), &ours), 0);
  ASSERT_EQ(stat(stock_wal.c_str(), &stock), 0);
  EXPECT_EQ(ours.st_mode, stock.st_mode);
  EXPECT_LE(ours.st_blocks, stock.st_blocks + 16);
}

TEST_P(VariantTest, SurvivesManyWalSwitches) {
  rdb::Options options = Varied(PluginOptions());
  Db db = Open(options, path_);
  for (int64_t round = 0; round < 6; ++round) {
    PutRange(db.get(), round * 40, round * 40 + 40, 2000);
    if (round < 5) ASSERT_OK(db->Flush({}));
  }
  if (IsPreloaded()) {
    EXPECT_EQ(HasPaddedSize(Wal()), options.recycle_log_file_num == 0);
  } else {
    EXPECT_EQ(StatsOf(path_).reason,
              options.recycle_log_file_num > 0 ? "recycled" : "");
  }
  db.reset();
  EXPECT_EQ(CountPrefix(Open(options, path_).get()), 240);
}

TEST_F(WritingTest, SyncedWritesRarelyChangeTheSize) {
  const Db db = Open(PluginOptions(), path_);
  PutRange(db.get(), 0, 50);
  int changes = 0;
  for (int64_t index = 50; index < 550; ++index) {
    const uint64_t size_bytes = FileSize(Wal());
    PutRange(db.get(), index, index + 1);
    if (FileSize(Wal()) != size_bytes) ++changes;
  }
  EXPECT_LE(changes, 5);
}

#if ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR >= 1103
TEST_F(WritingTest, PrecreatedWalDoesNotEndTheCurrentOnesPadding) {
  rdb::Options options = PluginOptions("mode=zeros");
  options.async_wal_precreate = true;
  const Db db = Open(options, path_);
  ASSERT_TRUE(Eventually([&] { return WalsIn(path_).size() == 2; }));
  PutRange(db.get(), 0, 50);
  EXPECT_EQ(StatsOf(path_).presized_syncs, 50U);
  EXPECT_EQ(FileSize(Wal()), 0U);
}
#endif

TEST_F(WritingTest, UnsyncedWalGetsNoZeros) {
  const Db db = Open(PluginOptions(), path_);
  PutRange(db.get(), 0, 5000, 1000, /*sync=*/false);
  const DirectoryStats stats = StatsOf(path_);
  EXPECT_EQ(stats.reason, "rarely_synced");
  EXPECT_EQ(stats.activations + stats.zero_bytes, 0U);
}

TEST_F(WritingTest, InMemoryTheWalIsLeftToRocksDb) {
  kernel_.file_system_magic = TMPFS_MAGIC;
  const Db db = Open(PluginOptions(), path_);
  PutRange(db.get(), 0, 50);
  EXPECT_EQ(StatsOf(path_).reason, "memory_fs");
  EXPECT_EQ(StatsOf(path_).plain_syncs, 0U);
  EXPECT_EQ(Recover(StockOptions(), path_, RecoveryMode::kAbsoluteConsistency),
            50);
}

TEST_F(WritingTest, OffAppendsPlainly) {
  const Db db = Open(PluginOptions("mode=off"), path_);
  PutRange(db.get(), 0, 50);
  EXPECT_EQ(StatsOf(path_).reason, "off");
  EXPECT_EQ(StatsOf(path_).plain_syncs, 50U);
}

TEST_F(WritingTest, EngineOptionsChooseTheSystemCalls) {
  std::atomic<int> fsyncs{0};
  std::atomic<int> waiting_range_syncs{0};
  std::atomic<int> hints{0};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    EXPECT_NE(call.op, Op::kFallocate);
    if (call.op == Op::kFsync) ++fsyncs;
    if (call.op == Op::kFcntl && call.flags == F_SET_RW_HINT) ++hints;
    if (call.op == Op::kSyncFileRange &&
        (call.flags & SYNC_FILE_RANGE_WAIT_BEFORE) != 0) {
      ++waiting_range_syncs;
    }
    return proceed();
  });
  rdb::Options options = PluginOptions("mode=fallocate");
  options.use_fsync = true;
  options.allow_fallocate = false;
  options.wal_bytes_per_sync = 64 << 10;
  options.strict_bytes_per_sync = true;
  PutRange(Open(options, path_).get(), 0, 50, 40000);
  EXPECT_EQ(fsyncs, 50 + 1);  // The directory's.
  EXPECT_GT(waiting_range_syncs, 0);
  EXPECT_EQ(hints, 1);
  EXPECT_GT(StatsOf(path_).zero_bytes, 0U);
}

TEST_F(WritingTest, IoStatsCountAsOnStock) {
  const auto measure = [](const rdb::Options& options,
                          const std::string& path) {
    const Db db = Open(options, path);
    rdb::SetPerfLevel(rdb::kEnableTime);
    rdb::get_iostats_context()->Reset();
    PutRange(db.get(), 0, 50);
    rdb::SetPerfLevel(rdb::kEnableCount);
    EXPECT_GT(rdb::get_iostats_context()->allocate_nanos, 0U);
    EXPECT_GT(rdb::get_iostats_context()->fsync_nanos, 0U);
    return rdb::get_iostats_context()->bytes_written;
  };
  rdb::Options plugin = PluginOptions();
  rdb::Options stock = StockOptions();
  // The info log's bytes count too.
  plugin.info_log_level = stock.info_log_level = rdb::ERROR_LEVEL;
  EXPECT_EQ(measure(plugin, path_), measure(stock, stock_path_));
}

TEST_F(WritingTest, ErrorsHaveStocksCodes) {
  rdb::FileSystem& plugin = *PluginOptions().env->GetFileSystem();
  rdb::FileSystem& stock = *rdb::FileSystem::Default();
  const std::string missing = dir_ / "nowhere/000001.log";
  const auto errors = [&](rdb::FileSystem& fs) {
    uint64_t size = 0;
    std::unique_ptr<rdb::FSWritableFile> writable;
    std::unique_ptr<rdb::FSSequentialFile> readable;
    const auto options = fs.OptimizeForLogWrite({}, {});
    return fs.NewWritableFile(missing, options, &writable, nullptr).ToString() +
           fs.ReopenWritableFile(missing, {}, &writable, nullptr).ToString() +
           fs.NewSequentialFile(missing, {}, &readable, nullptr).ToString() +
           fs.GetFileSize(missing, {}, &size, nullptr).ToString() +
           fs.RenameFile(missing, path_, {}, nullptr).ToString();
  };
  EXPECT_EQ(errors(plugin), errors(stock));

  std::unique_ptr<rdb::FSWritableFile> wal;
  ASSERT_OK(plugin.NewWritableFile(
      dir_ / "000001.log", plugin.OptimizeForLogWrite({}, {}), &wal, nullptr));
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.op == Op::kPwrite ? Fail(ENOSPC) : proceed();
  });
  const rdb::IOStatus status = wal->Append("x", {}, nullptr);
  EXPECT_TRUE(status.IsNoSpace() && status.GetRetryable());
  EXPECT_OK(wal->Close({}, nullptr));
}

TEST_F(WritingTest, SaysThatItDoesNotUseThePreloadsVariable) {
  for (const std::string value : {"mode=off", ""}) {
    setenv("PREWAL_OPTIONS", value.c_str(), 1);
    const std::string path = path_ + std::to_string(value.size());
    Open(PluginOptions(""), path);
    unsetenv("PREWAL_OPTIONS");
    const std::string log = ReadFile(path + "/LOG");
    EXPECT_PRED_FORMAT2(IsSubstring, "with mode=auto", log);
    EXPECT_EQ(
        log.find("PREWAL_OPTIONS is set but not used") == std::string::npos,
        value.empty());
  }
}

TEST_F(WritingTest, SaysThatItIsOnInTheLogOfADatabaseWithAWalDir) {
  rdb::Options options = PluginOptions("max_flush_bytes=32k");
  options.wal_dir = dir_ / "wals";
  const Db db = Open(options, path_);
  PutRange(db.get(), 0, 50);
  EXPECT_TRUE(StatsOf(options.wal_dir).presizing);
  const std::string log = ReadFile(path_ + "/LOG");
  EXPECT_PRED_FORMAT2(IsSubstring,
                      "is on for " + options.wal_dir +
                          " (ext4) with mode=auto;prealloc_bytes=0;"
                          "max_flush_bytes=32K;guard_readers=true",
                      log);
  EXPECT_PRED_FORMAT2(IsSubstring, "not pre-sizing (rarely_synced)", log);
  EXPECT_PRED_FORMAT2(IsSubstring, "prewal: pre-sizing the WAL", log);
}

class NamedEnvWrapper : public rdb::EnvWrapper {
 public:
  using EnvWrapper::EnvWrapper;
  const char* Name() const override { return "NamedEnvWrapper"; }
};

TEST_F(WritingTest, WorksUnderAnEnvWrapperAndOverAnotherPrewal) {
  std::shared_ptr<rdb::FileSystem> twice;
  ASSERT_OK(NewFileSystem(PluginOptions("mode=off").env->GetFileSystem(), {},
                          &twice));
  const auto env = rdb::NewCompositeEnv(twice);
  NamedEnvWrapper wrapper(env.get());
  rdb::Options options = StockOptions();
  options.env = &wrapper;
  const Db db = Open(options, path_);
  PutRange(db.get(), 0, 50);
  EXPECT_TRUE(StatsOf(path_).presizing);
}

TEST_F(WritingTest, NeverPadsAnEncryptedWal) {
  std::shared_ptr<rdb::EncryptionProvider> cipher;
  ASSERT_OK(
      rdb::EncryptionProvider::CreateFromString({}, "CTR://test", &cipher));
  const auto plugin = PluginOptions("mode=zeros").env->GetFileSystem();
  std::shared_ptr<rdb::FileSystem> plugin_on_top;
  ASSERT_OK(
      NewFileSystem(rdb::NewEncryptedFS(rdb::FileSystem::Default(), cipher),
                    {Mode::kZeros}, &plugin_on_top));
  for (const auto& fs : {plugin_on_top, rdb::NewEncryptedFS(plugin, cipher)}) {
    std::filesystem::remove_all(path_);
    const auto env = rdb::NewCompositeEnv(fs);
    rdb::Options options = StockOptions();
    options.env = env.get();
    const Db db = Open(options, path_);
    PutRange(db.get(), 0, 50);
    EXPECT_LT(FileSize(Wal()), 20000U);
    EXPECT_EQ(Recover(options, path_, RecoveryMode::kAbsoluteConsistency), 50);
    if (fs != plugin_on_top) {
      EXPECT_EQ(StatsOf(path_).activations, 0U);
    }
  }
}

class NamedFsWrapper : public rdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;
  const char* Name() const override { return "SomeLayer"; }
};

TEST_F(WritingTest, OverAnotherFileSystemItForwardsAndSaysSo) {
  std::shared_ptr<rdb::FileSystem> fs;
  ASSERT_OK(NewFileSystem(
      std::make_shared<NamedFsWrapper>(rdb::FileSystem::Default()), {}, &fs));
  const auto env = rdb::NewCompositeEnv(fs);
  rdb::Options options = StockOptions();
  options.env = env.get();
  const Db db = Open(options, path_);
  EXPECT_PRED_FORMAT2(IsSubstring, "not over SomeLayer",
                      ReadFile(path_ + "/LOG"));
}

}  // namespace
}  // namespace prewal::test
