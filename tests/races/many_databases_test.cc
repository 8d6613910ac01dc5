#include <sys/resource.h>

#include <thread>

#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

constexpr int kDatabases = 500;

// Eight at a time, since they mostly wait for the disk.
void ForEachDatabase(const std::function<void(int)>& action) {
  std::atomic<int> next{0};
  std::vector<std::thread> threads(8);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int index = 0; (index = next++) < kDatabases;) action(index);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

using ManyDatabasesTest = DbTest;

TEST_F(ManyDatabasesTest, ShareTheThreadsAndPadLittle) {
  rlimit files{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &files), 0);
  files.rlim_cur = files.rlim_max;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &files), 0);
  ASSERT_GE(files.rlim_cur, 8U * kDatabases) << "raise the hard ulimit -n";

  kernel_.StopClock();
  rdb::Options options = PluginOptions("mode=zeros");
  // RocksDB itself reserves this much for each database.
  options.write_buffer_size = 64 * core::kKiB;
  options.manifest_preallocation_size = 4 * core::kKiB;
  const Db first = Open(options, path_);
  PutRange(first.get(), 0, 3);
  AwaitBackground();
  const int threads_for_one = CountPrewalThreads();
  ASSERT_GT(threads_for_one, 0);

  const auto path_of = [&](int index) { return dir_ / std::to_string(index); };
  std::vector<Db> dbs(kDatabases);
  ForEachDatabase(
      [&](int index) { dbs[index] = Open(options, path_of(index)); });
  ForEachDatabase([&](int index) { PutRange(dbs[index].get(), 0, 3); });
  AwaitBackground();
  EXPECT_EQ(CountPrewalThreads(), threads_for_one);

  ForEachDatabase([&](int index) {
    const std::string wal = WalsIn(path_of(index)).back();
    const uint64_t padded_bytes = FileSize(wal);
    const uint64_t log_bytes = StatsOf(path_of(index)).flush_bytes.sum;
    EXPECT_GT(padded_bytes, log_bytes);
    EXPECT_LE(padded_bytes, log_bytes + 256 * core::kKiB);
    // One inotify instance has to deliver each of these opens.
    ReadFile(wal);
    PutRange(dbs[index].get(), 3, 4);
    EXPECT_EQ(StatsOf(path_of(index)).lease_breaks, 1U);
    dbs[index].reset();
    EXPECT_EQ(FileSize(wal), StatsOf(path_of(index)).flush_bytes.sum);
  });
  EXPECT_EQ(CountPrewalThreads(), threads_for_one);
}

}  // namespace
}  // namespace prewal::test
