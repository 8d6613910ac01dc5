// Filling a real file system, with the plugin and without.

#include "env/core/os/units.h"
#include "rocksdb/listener.h"
#include "tests/power_cut/real_volume.h"
#include "tests/support/test_db.h"

// Debian's 7.8.3 aborts after a failed WAL write, with the plugin or without.
#if ROCKSDB_MAJOR >= 10

namespace prewal::test {
namespace {

// Enough for the plugin to begin padding, which needs eight times the file's
// size.
constexpr uint64_t kFreeBytes = 48 * core::kMiB;
constexpr size_t kValueBytes = 60000;

// `auto` pads a first WAL only for small commits. These take it to that limit.
constexpr int64_t kSmallWrites = 1200;
constexpr size_t kSmallValueBytes = 4500;

// Else the engine's own recovery would race with Resume.
class ManualRecovery : public rdb::EventListener {
  void OnErrorRecoveryBegin(rdb::BackgroundErrorReason, rdb::Status,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }
};

// The plugin's lines in the info log would take space of their own.
class NoLog : public rdb::Logger {
  using rdb::Logger::Logv;
  void Logv(const char*, va_list) override {}
};

struct Story {
  int64_t fitting_writes = 0;
  std::vector<std::string> sequel;  // What the engine said from then on.
};

std::string KindOf(const rdb::Status& status) {
  return std::to_string(status.code()) + "/" +
         std::to_string(status.subcode()) + "/" +
         std::to_string(status.severity());
}

Story FillAndResume(const std::string& type, rdb::Options options,
                    bool allow_fallocate) {
  options.allow_fallocate = allow_fallocate;
  options.max_total_wal_size = 4 * core::kMiB;  // The engine's fallocate step.
  options.listeners.push_back(std::make_shared<ManualRecovery>());
  options.info_log = std::make_shared<NoLog>();
  RealVolume volume(type);
  const std::string ballast = volume.LeaveFree(volume.path(), kFreeBytes);
  const std::string path = volume.path() + "/db";

  Story story;
  Db db = Open(options, path);
  int64_t& key = story.fitting_writes;
  PutRange(db.get(), 0, kSmallWrites, kSmallValueBytes);
  key = kSmallWrites;
  rdb::Status status;
  while ((status = Put(db.get(), key, kValueBytes, true)).ok()) ++key;
  EXPECT_TRUE(status.IsNoSpace()) << status.ToString();
  if (options.env != rdb::Env::Default()) {
    EXPECT_GT(StatsOf(path).presized_syncs, 0U);
  }

  story.sequel.push_back("while full: " + KindOf(Put(db.get(), key, 1, true)));
  volume.Remove(ballast);
  story.sequel.push_back("Resume: " + KindOf(db->Resume()));
  status = Put(db.get(), key, kValueBytes, true);
  story.sequel.push_back("after Resume: " + KindOf(status));
  db.reset();
  volume.PowerCycle(1);
  EXPECT_EQ(CountPrefix(OpenReadOnly(options, path).get()), key + status.ok());
  return story;
}

class SmallDiskTest : public RealVolumeTest {
 protected:
  static void ExpectAsStock(bool allow_fallocate) {
    const Story stock =
        FillAndResume(GetParam(), StockOptions(), allow_fallocate);
    for (const char* options : {"mode=auto", "mode=zeros;prealloc_bytes=2M"}) {
      SCOPED_TRACE(options);
      const Story plugin =
          FillAndResume(GetParam(), PluginOptions(options), allow_fallocate);
      EXPECT_GE(plugin.fitting_writes, stock.fitting_writes);
      EXPECT_EQ(plugin.sequel, stock.sequel);
    }
  }
};
PREWAL_ON_EACH_FILE_SYSTEM(SmallDiskTest);

TEST_P(SmallDiskTest, FillsAndResumesAsStock) { ExpectAsStock(true); }

TEST_P(SmallDiskTest, FillsAndResumesAsStockWithoutFallocate) {
  ExpectAsStock(false);
}

}  // namespace
}  // namespace prewal::test

#endif
