// The Env for LevelDB, with stock LevelDB as the oracle.

#include "prewal/leveldb.h"

#include <gtest/gtest.h>

#include "leveldb/db.h"
#include "tests/simulation/oracle.h"
#include "tests/simulation/recorder.h"
#include "tests/support/files.h"
#include "tests/support/log_builder.h"

namespace prewal::test {
namespace {

using Db = std::unique_ptr<leveldb::DB>;
using testing::IsSubstring;

constexpr int kRefused = -1;
constexpr int kGap = -2;

// With its key and the headers, a record of 512 bytes.
constexpr size_t kValueBytes = 483;

std::string Key(int index) { return std::to_string(100000 + index); }

class LevelDbTest : public testing::Test {
 protected:
  leveldb::Options Plugin(const std::string& text = "") {
    EXPECT_TRUE(NewEnv(text, &envs_.emplace_back()).ok());
    leveldb::Options options = Stock();
    options.env = envs_.back().get();
    return options;
  }

  static leveldb::Options Stock() {
    leveldb::Options options;
    options.create_if_missing = true;
    return options;
  }

  static Db Open(const leveldb::Options& options, const std::string& path) {
    leveldb::DB* db = nullptr;
    leveldb::DB::Open(options, path, &db);
    return Db(db);
  }

  static void Put(const Db& db, int from, int to, bool sync = true,
                  size_t value_bytes = kValueBytes) {
    ASSERT_NE(db, nullptr);
    leveldb::WriteOptions options;
    options.sync = sync;
    for (int index = from; index < to; ++index) {
      ASSERT_TRUE(
          db->Put(options, Key(index), std::string(value_bytes, 'v')).ok());
    }
  }

  // Of a copy whose logs are replaced by `logs`: the number of keys if they are
  // a prefix, else kGap or kRefused.
  int Recover(leveldb::Options options, bool paranoid,
              const Files& logs = {}) const {
    const ScratchDir copy(ScratchDir::Medium::kMemoryIfPossible);
    SnapshotDirectory(path_, copy.path());
    for (const auto& [name, bytes] : logs) WriteFile(copy / name, bytes);
    options.paranoid_checks = paranoid;
    const Db db = Open(options, copy.path());
    if (!db) return kRefused;
    int count = 0;
    const std::unique_ptr<leveldb::Iterator> entry(db->NewIterator({}));
    for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
      if (entry->key() != Key(count++)) return kGap;
    }
    return count;
  }

  void ExpectAsStock(const std::string& padded, const std::string& stock) {
    for (const bool paranoid : {false, true}) {
      EXPECT_EQ(Recover(Plugin(), paranoid, {{LogName(), padded}}),
                Recover(Stock(), paranoid, {{LogName(), stock}}));
    }
  }

  std::string Log() const { return WalsIn(path_).back(); }
  std::string LogName() const { return Log().substr(path_.size() + 1); }

  DirectoryStats Stats() const {
    for (const DirectoryStats& stats : GetLevelDbStats()) {
      if (stats.directory == path_) return stats;
    }
    return {};
  }

  HookedKernel& kernel_ = HookedKernel::Install();
  std::vector<std::unique_ptr<leveldb::Env>> envs_;
  ScratchDir dir_;
  const std::string path_ = dir_ / "db";
};

TEST_F(LevelDbTest, PresizesAndLeavesAStockLogThoughNothingClosesIt) {
  Put(Open(Stock(), dir_ / "stock"), 0, 300, false);
  Db db = Open(Plugin(), path_);
  Put(db, 0, 300);
  EXPECT_GT(FileSize(Log()), 300U * 512);
  EXPECT_GT(Stats().presized_syncs, 250U);
  for (const bool paranoid : {false, true}) {
    EXPECT_EQ(Recover(Plugin(), paranoid), 300);
    EXPECT_EQ(Recover(Stock(), paranoid), 300);
  }
  db.reset();
  EXPECT_TRUE(ReadFile(Log()) == ReadFile(WalsIn(dir_ / "stock").back()));
  EXPECT_PRED_FORMAT2(IsSubstring, "prewal: pre-sizing the WAL",
                      ReadFile(path_ + "/LOG"));
}

TEST_F(LevelDbTest, WritesEachRecordOnceAndNoZerosWithoutSyncs) {
  const Db db = Open(Plugin(), path_);
  int writes = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite) ++writes;
    return proceed();
  });
  Put(db, 0, 500, false);
  EXPECT_EQ(writes, 500);
  EXPECT_EQ(FileSize(Log()), 500U * 512);
}

TEST_F(LevelDbTest, StaysPresizedAcrossLogSwitches) {
  leveldb::Options options = Plugin();
  options.write_buffer_size = 64 << 10;
  Put(Open(options, path_), 0, 600);
  EXPECT_EQ(Stats().plain_syncs, 32U);
  EXPECT_GT(Stats().activations, 3U);
  EXPECT_EQ(Recover(Stock(), true), 600);
}

TEST_F(LevelDbTest, LogThatAnOutsiderOpenedIsReadableAndClosesAsStock) {
  Db db = Open(Plugin("mode=zeros"), path_);
  Put(db, 0, 10);
  const std::string seen = ReadFile(Log());
  Put(db, 10, 20);
  EXPECT_TRUE(PeekFile(Log()).substr(0, seen.size()) == seen);
  EXPECT_EQ(Recover(Stock(), true), 20);
  db.reset();
  EXPECT_EQ(ReadFile(Log()).size(), 20U * 512);
}

TEST_F(LevelDbTest, DamageIsMetAsInAStockFile) {
  Put(Open(Stock(), path_), 0, 200, false);
  std::string log = ReadFile(Log());
  const std::string torn = log.substr(0, log.size() - 100);
  ExpectAsStock(Padded(torn), torn);

  std::string holed = Padded(log);
  holed.replace(size_t{20} * 512, 512, 512, '\0');
  ASSERT_EQ(Recover(Stock(), true, {{LogName(), holed}}), kGap);
  ExpectAsStock(holed, log.substr(0, 20 * 512 + 1));

  log[5000] ^= 1;
  ExpectAsStock(Padded(log), log);
}

TEST_F(LevelDbTest, ReusesAPaddedLogAndPresizesItAgain) {
  Put(Open(Stock(), path_), 0, 10);
  const std::string log = Log();
  WriteFile(log, Padded(ReadFile(log)));
  leveldb::Options options = Plugin();
  options.reuse_logs = true;
  const Db db = Open(options, path_);
  Put(db, 10, 90);
  AwaitBackground();  // Anyone may have the log open, so it moves first.
  Put(db, 90, 100);
  EXPECT_EQ(Log(), log);
  EXPECT_TRUE(Stats().presizing);
  EXPECT_EQ(Recover(Stock(), true), 100);
}

TEST_F(LevelDbTest, ReusesALogWhoseTornEndIsCut) {
  Put(Open(Stock(), path_), 0, 10);
  const std::string log = Log();
  WriteFile(log, Padded(ReadFile(log).substr(0, 9 * 512 + 100)));
  leveldb::Options options = Plugin();
  options.reuse_logs = true;
  Put(Open(options, path_), 9, 20);
  EXPECT_EQ(Log(), log);
  EXPECT_EQ(Recover(Stock(), true), 20);
}

TEST_F(LevelDbTest, DoesNotReuseALogThatStaysTorn) {
  Put(Open(Stock(), path_), 0, 11);
  WriteFile(Log(),
            Padded(ReadFile(Log()).replace(size_t{9} * 512, 512, 512, '\0')));
  leveldb::Options options = Plugin();
  options.reuse_logs = true;
  Put(Open(options, path_), 9, 20);
  EXPECT_EQ(Recover(Stock(), true), 20);
}

TEST_F(LevelDbTest, FailedSyncIsReported) {
  const Db db = Open(Plugin("mode=zeros"), path_);
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.IsSync() ? Fail(EIO) : proceed();
  });
  leveldb::WriteOptions synced;
  synced.sync = true;
  EXPECT_TRUE(db->Put(synced, "key", "value").IsIOError());
}

TEST_F(LevelDbTest, TakesTheSameOptions) {
  std::unique_ptr<leveldb::Env> env;
  EXPECT_PRED_FORMAT2(IsSubstring, "for prealloc_bytes: expected",
                      NewEnv("prealloc_bytes=lots", &env).ToString());
  const Db db =
      Open(Plugin("MODE=Sparse;prealloc_bytes=4mb;log_file=" + dir_ / "Lines"),
           path_);
  Put(db, 0, 1);
  EXPECT_EQ(FileSize(Log()), 4U << 20);
  EXPECT_PRED_FORMAT2(IsSubstring, "is on for", ReadFile(dir_ / "Lines"));
}

TEST_F(LevelDbTest, PowerCutAfterEachStep) {
  std::vector<DiskEvent> events;
  std::map<size_t, int> acknowledged_by_step = {{0, 0}};
  {
    Recorder recorder(kernel_);
    Db db = Open(Plugin("mode=zeros"), path_);
    for (int index = 0; index < 24; ++index) {
      const bool sync = index % 4 == 3;
      Put(db, index, index + 1, sync, index % 3 == 0 ? 40000 : 700);
      if (sync) acknowledged_by_step[recorder.CountEvents()] = index + 1;
      AwaitBackground();
    }
    db.reset();
    events = recorder.Events();
  }
  const std::string written = ReadFile(Log());
  DiskModel disk;
  std::mt19937_64 random(1);
  int marked = 0;
  for (size_t step = 0; step < events.size() && !HasFailure(); ++step) {
    SCOPED_TRACE("after step " + std::to_string(step));
    disk.Apply(events[step]);
    Files logs = disk.Crash(&random);
    const std::string& image = logs[LogName()];
    if (IsMarked(image)) ++marked;
    ExpectAsStock(image, StockEquivalent(image, written));
    EXPECT_GE(Recover(Plugin(), true, logs),
              std::prev(acknowledged_by_step.upper_bound(step + 1))->second);
  }
  EXPECT_GT(marked, 10);
}

}  // namespace
}  // namespace prewal::test
