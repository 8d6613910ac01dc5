#include "env/core/report/metrics.h"

#include <filesystem>
#include <future>

#include "prewal/version.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using MetricsTest = CoreTest;
using testing::IsSubstring;

void ExpectPromtoolAccepts(const std::string& arguments,
                           const std::string& path) {
  std::string output;
  EXPECT_EQ(
      Subprocess({"sh", "-c", "promtool " + arguments, path}).Wait(&output), 0)
      << output;
}

TEST_F(MetricsTest, PromtoolAcceptsThemWhateverThePath) {
  const std::string odd = dir_ / "a\"b\\c\nd \xc3\xa9 \xff\xed\xa0\x80";
  std::filesystem::create_directory(odd);
  TestWal wal(odd + "/1.log");
  wal.Commit(40, 193);
  const std::string text =
      core::FormatMetrics({core::Directory::StatsOf(odd).value()});
  const std::string label =
      "{directory=\"" + dir_.path() + R"(/a\"b\\c\nd é \\xff\\xed\\xa0\\x80")";
  for (const std::string& line :
       {"prewal_presizing" + label + "} 1",
        "prewal_syncs_total" + label + ",kind=\"presized\"} 8",
        "prewal_flush_size_bytes_bucket" + label + ",le=\"128\"} 0",
        "prewal_flush_size_bytes_bucket" + label + ",le=\"256\"} 40",
        "prewal_flush_size_bytes_sum" + label + "} 8000",
        "prewal_sync_duration_seconds_count" + label + "} 40",
        "prewal_sync_duration_by_kind_seconds_count" + label +
            ",kind=\"presized\"} 8",
        "prewal_sync_duration_by_kind_seconds_bucket" + label +
            ",kind=\"plain\",le=\"+Inf\"} 32",
        "prewal_build_info" + label + ",version=\"" PREWAL_VERSION "\"} 1",
        "prewal_fallbacks_total" + label + ",reason=\"rarely_synced\"} 1"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, line + "\n", text);
  }
  WriteFile(dir_ / "metrics", text);
  ExpectPromtoolAccepts("check metrics <\"$0\"", dir_ / "metrics");
}

TEST_F(MetricsTest, FileIsReplacedWholeEvenWhileNothingIsPresized) {
  const ScratchDir exported;
  const std::string file = exported / "db.prom";
  TestWal wal(path_, "mode=off;metrics_file=" + file);
  std::filesystem::create_hard_link(file, dir_ / "first");
  const std::string first = ReadFile(dir_ / "first");
  EXPECT_PRED_FORMAT2(IsSubstring, "reason=\"off\"} 1", first);

  wal.Commit(7);
  kernel_.AdvanceClock(5 * core::kSecondNanos);
  EXPECT_TRUE(Eventually([&] {
    return ReadFile(file).find(dir_.path() + "\",kind=\"plain\"} 7\n") !=
           std::string::npos;
  }));
  EXPECT_EQ(ReadFile(dir_ / "first"), first);
  AwaitBackground();
  const std::filesystem::directory_iterator entries(exported.path());
  EXPECT_EQ(std::distance(entries, {}), 1);
}

TEST_F(MetricsTest, FileIsRefreshedThoughNothingIsWritten) {
  const std::string file = dir_ / "db.prom";
  const TestWal wal(path_, "metrics_file=" + file);
  for (int refresh = 0; refresh < 2; ++refresh) {
    std::filesystem::remove(file);
    EXPECT_TRUE(Eventually([&] {
      kernel_.AdvanceClock(5 * core::kSecondNanos);
      return std::filesystem::exists(file);
    }));
  }
}

TEST_F(MetricsTest, ChildGetsTheFileOnlyByWritingTheWal) {
  kernel_.StopClock();  // So the parent does not refresh it.
  const std::string file = dir_ / "db.prom";
  TestWal wal(path_, "metrics_file=" + file);
  wal.Commit(1);
  EXPECT_EQ(
      WaitFor(Fork([&] {
        EXPECT_EQ(wal.Sync(), 0);
        EXPECT_EQ(CountPrewalThreads(), 0);
        wal.Commit(5);
        kernel_.AdvanceClock(5 * core::kSecondNanos);
        EXPECT_TRUE(Eventually([&] {
          return ReadFile(file).find(dir_.path() + "\",kind=\"plain\"} 7\n") !=
                 std::string::npos;
        }));
      })),
      0);
}

TEST_F(MetricsTest, FileOnAHungDiskHoldsUpNoWal) {
  const std::string file = dir_ / "db.prom";
  const std::string options = "mode=zeros;metrics_file=" + file;
  TestWal wal(path_, options);
  std::promise<void> recovery;
  std::atomic<bool> is_hung{false};
  const ScopedHook hook(kernel_, [&, recovered = recovery.get_future().share()](
                                     Call& call, const Proceed& proceed) {
    if (call.op == Op::kOpen &&
        std::string_view(static_cast<const char*>(call.data)).rfind(file, 0) ==
            0) {
      is_hung = true;
      recovered.wait();
    }
    return proceed();
  });
  kernel_.AdvanceClock(5 * core::kSecondNanos);
  EXPECT_TRUE(Eventually([&] { return is_hung.load(); }));

  TestWal next(dir_ / "000008.log", options);
  EXPECT_EQ(next.Append(100), 0);
  EXPECT_EQ(next.Sync(), 0);
  EXPECT_EQ(next.Stats().activations, 1U);
  // Only the background takes the padding from an idle WAL.
  EXPECT_TRUE(Eventually([&] {
    kernel_.AdvanceClock(core::kSecondNanos);
    return FileSize(next.path()) == next.expected().size();
  }));
  recovery.set_value();
}

TEST_F(MetricsTest, FileThatCannotBeWrittenIsLoggedAndHarmless) {
  TestWal wal(path_, "metrics_file=/proc/db.prom");
  wal.Commit(40);
  EXPECT_TRUE(wal.IsPadded());
  EXPECT_PRED_FORMAT2(IsSubstring,
                      "cannot write the metrics_file /proc/db.prom",
                      wal.InfoLog());
}

TEST_F(MetricsTest, AlertsFireOnlyWhenTheyShould) {
  ExpectPromtoolAccepts("test rules \"$0\"",
                        PREWAL_SOURCE_DIR "/tests/ecosystem/alerts_test.yml");
}

}  // namespace
}  // namespace prewal::test
