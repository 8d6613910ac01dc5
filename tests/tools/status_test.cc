#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <thread>

#include "env/core/report/board.h"
#include "env/core/report/directory.h"
#include "prewal/version.h"
#include "tests/tools/fixture.h"
#include "tools/common/process_stats.h"

namespace prewal::test {
namespace {

using nlohmann::json;
using testing::IsSubstring;

class StatusTest : public ToolTest {
 protected:
  json Status() const {
    return json::parse(Run({"status", "--json", path_}))["database"];
  }

  // Runs in the database's directory. The way to it, or to the command, may be
  // closed to that user.
  json StatusAsNobody(const std::vector<std::string>& operands) const {
    std::vector<std::string> words = {
        "sh", "-c",
        R"(cd "$1" && shift && exec setpriv --reuid=65534 /proc/self/fd/3 \
             status --json "$@" 3<"$0")",
        command_, path_};
    words.insert(words.end(), operands.begin(), operands.end());
    std::string output;
    EXPECT_EQ(Subprocess(words).Wait(&output), 0) << output;
    return json::parse(output);
  }

  // The entry for our database in the host's list.
  json Listed() const {
    const json all = json::parse(Run({"status", "--json"}));
    for (const json& entry : all["databases"]) {
      if (entry["directory"] == path_) return entry;
    }
    return nullptr;
  }
};

TEST_F(StatusTest, ShowsTheGainWithNoOptionSet) {
  const Db db = Open(PluginOptions(), path_);
  PutRange(db.get(), 0, 100);
  std::atomic<bool> is_done{false};
  std::thread writer([&] {
    while (!is_done) PutRange(db.get(), 0, 1);
  });
  const json status = Status();
  const json listed = Listed();
  is_done = true;
  writer.join();
  for (const json& entry : {status, listed}) {
    EXPECT_EQ(entry["pid"], getpid());
    EXPECT_EQ(entry["loaded"], true);
    EXPECT_EQ(entry["version"], PREWAL_VERSION);
    EXPECT_GT(entry["syncs_per_second"], 0);
    EXPECT_GT(entry["presized_share"], 0);
    EXPECT_GT(entry["gain"], 0);
  }
  EXPECT_EQ(StatsOf(path_).lease_breaks, 0U);
}

TEST_F(StatusTest, MediansAreExactAndRecent) {
  const Db db = Open(PluginOptions("mode=off"), path_);
  core::StatsBlock& counters = core::Directory::Containing(Wal())->counters();
  for (int i = 0; i < 1100; ++i)
    counters.AddSync({true, 1, 0, i < 1000 ? 900000U : 70000U});
  for (const uint64_t nanos : {5000000, 175000, 100000})
    counters.AddSync({false, 1, 0, nanos});
  const json status = Status();
  EXPECT_EQ(status["presized_median_micros"], 70);
  EXPECT_EQ(status["plain_median_micros"], 175);
  EXPECT_EQ(status["gain"], 2.5);
  EXPECT_EQ(status["saved_micros_per_commit"], 105);
  EXPECT_EQ(status["syncs_per_second"], 0);
  EXPECT_EQ(status["presized_share"], nullptr);
}

TEST_F(StatusTest, GainIsOfTheWalsSyncAndACommitSavesTheDifference) {
  const Db db = Open(PluginOptions("mode=off"), path_);
  core::StatsBlock& counters = core::Directory::Containing(Wal())->counters();
  for (int i = 0; i < 9; ++i) counters.AddSync({false, 1, 0, 460000});
  counters.AddSync({true, 1, 0, 100000});
  const std::string report = Run({"status", path_});
  for (const char* part :
       {"median:  WAL sync 100 us with pre-sizing",
        "saves:   360 us for each commit", "The rest of a commit"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, part, report);
  }
  for (int i = 0; i < 9; ++i) counters.AddSync({true, 1, 0, 500000});
  EXPECT_PRED_FORMAT2(IsSubstring, "costs:   40 us for each commit",
                      Run({"status", path_}));
}

TEST_F(StatusTest, MedianOfManySyncsIsNotThatOfTheLastBurst) {
  const Db db = Open(PluginOptions("mode=off"), path_);
  core::StatsBlock& counters = core::Directory::Containing(Wal())->counters();
  const auto after = [&](int count, uint64_t micros) {
    for (int i = 0; i < count; ++i)
      counters.AddSync({true, 1, 0, micros * 1000});
    return counters.presized;
  };
  for (const uint64_t micros : {3, 70, 100, 4000}) {
    const core::SyncTimes earlier = after(5000, 1);
    after(2000, micros);
    const auto median = tools::MedianMicros(earlier, after(200, 900000000));
    EXPECT_NEAR(median.value_or(0), micros, micros / 8.0);
  }
}

TEST_F(StatusTest, AgreesWithGetStatsAndTheMetrics) {
  const Db db = Open(PluginOptions("mode=off"), path_);
  PutRange(db.get(), 0, 7);
  core::Directory::Containing(Wal())->Report(core::Reason::kIoError, ENOSPC);
  const json status = Status();
  const DirectoryStats stats = StatsOf(path_);
  EXPECT_EQ(status["plain_syncs"], stats.plain_syncs);
  EXPECT_EQ(status["reason"], stats.reason);
  EXPECT_PRED_FORMAT2(IsSubstring, ": No space left on device",
                      status["explanation"].get<std::string>());
  EXPECT_PRED_FORMAT2(
      IsSubstring, path_ + "\",kind=\"plain\"} " + status["plain_syncs"].dump(),
      GetMetrics());
}

TEST_F(StatusTest, PointsToASeparateWalDir) {
  rdb::Options options = StockOptions();
  options.wal_dir = dir_ / "wals";
  const Db db = Open(options, path_);
  EXPECT_PRED_FORMAT2(IsSubstring, "its wal_dir, '" + options.wal_dir,
                      Run({"status", path_}));
}

TEST_F(StatusTest, TellsAbsentFromBlockedFromClosed) {
  // A child has none of this process's counters.
  EXPECT_EQ(WaitFor(Fork([&] {
              Db db = Open(StockOptions(), path_);
              for (const json& entry : {Status(), Listed()}) {
                EXPECT_EQ(entry["loaded"], false);
                EXPECT_EQ(entry["reason"], "not_loaded");
                EXPECT_EQ(entry["preload_can_reach"], true);
                EXPECT_TRUE(entry["how_to_switch_on"].is_string());
              }
              db.reset();
              EXPECT_EQ(Status()["open"], false);
              EXPECT_EQ(Listed(), nullptr);
              db = Open(PluginOptions("mode=off"), path_);
              EXPECT_PRED_FORMAT2(IsSubstring,
                                  "not pre-sizing (off): the mode is off",
                                  Run({"status", path_}));
            })),
            0);
}

TEST_F(StatusTest, LibraryWithoutCountersIsLoaded) {
  const std::string library = dir_ / "libprewal_preload.so.0.0.9";
  WriteFile(library, "x");
  EXPECT_EQ(WaitFor(Fork([&] {
              ASSERT_NE(mmap(nullptr, 1, PROT_READ, MAP_PRIVATE,
                             open(library.c_str(), O_RDONLY), 0),
                        MAP_FAILED);
              const Db db = Open(StockOptions(), path_);
              const json status = Status();
              EXPECT_EQ(status["loaded"], true);
              EXPECT_EQ(status["version"], "0.0.9");
              EXPECT_EQ(status["reason"], "no_counters");
            })),
            0);
}

TEST_F(StatusTest, ProgramWithMuslIsSentToItsTarball) {
  const std::string loader = dir_ / "ld-musl-x86_64.so.1";
  WriteFile(loader, "x");
  const Db db = Open(StockOptions(), path_);
  const core::ScopedFd file(open(loader.c_str(), O_RDONLY));
  void* mapping = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, file.get(), 0);
  const json status = Status();
  ASSERT_EQ(munmap(mapping, 1), 0);
  EXPECT_EQ(status["preload_can_reach"], true);
  EXPECT_PRED_FORMAT2(IsSubstring, "tarball for musl",
                      status["how_to_switch_on"].get<std::string>());
}

TEST_F(StatusTest, NoPermissionIsNotAbsence) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const Db db = Open(PluginOptions("mode=off"), path_);
  const json status = StatusAsNobody({"."})["database"];
  EXPECT_EQ(status["pid"], getpid());
  EXPECT_EQ(status["loaded"], nullptr);
  EXPECT_EQ(status["reason"], "unknown");
  EXPECT_GT(StatusAsNobody({})["hidden_processes"], 0);
}

TEST_F(StatusTest, FreeLockProvesNothingToAStranger) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  Open(StockOptions(), path_);
  EXPECT_EQ(Status()["open"], false);
  EXPECT_EQ(StatusAsNobody({"."})["database"]["open"], nullptr);
}

TEST_F(StatusTest, NamesEachReaderOfTheLiveWalUnderAnyOfItsNames) {
  const Db db = Open(PluginOptions("mode=off"), path_);
  core::Directory::Containing(Wal())->Report(core::Reason::kBeingRead);
  EXPECT_EQ(Status()["readers"], json::array());

  const auto hold = [](const std::string& path, const char* then) {
    auto holder = std::make_unique<Subprocess>(std::vector<std::string>{
        "sh", "-c", R"(exec 3<"$0"; $1 "$0"; echo; read line)", path, then});
    holder->ReadLine();
    return holder;
  };
  const std::string namesake = dir_ / fs::path(Wal()).filename().string();
  const std::string moved = Wal() + ".prewal-tmp";
  for (const std::string& path : {namesake, moved, path_ + "/000001.log"}) {
    WriteFile(path, "");
  }
  const auto elsewhere = hold(namesake, ":");
  const auto of_an_older_wal = hold(path_ + "/000001.log", "rm");
  const auto named = hold(Wal(), ":");
  const auto left_behind = hold(moved, "rm");
  const std::string report = Run({"status", path_});
  for (const pid_t pid : {named->pid(), left_behind->pid()}) {
    EXPECT_PRED_FORMAT2(IsSubstring,
                        "  reader:  process " + std::to_string(pid) + " (sh)\n",
                        report);
  }
  EXPECT_EQ(Listed()["readers"].size(), 2U);
}

TEST_F(StatusTest, ShowsAPause) {
  Open(StockOptions(), path_);
  EXPECT_EQ(Status()["paused"], false);
  EXPECT_PRED_FORMAT2(IsSubstring, "paused:  while a command runs",
                      Run({"pause", path_, "--", command_, "status", path_}));
  Run({"pause", path_});
  EXPECT_PRED_FORMAT2(IsSubstring, "paused:  until `prewal resume`",
                      Run({"status", path_}));
}

TEST_F(StatusTest, ShowsWhatFailsUntilItWorks) {
  const std::string later = dir_ / "later";
  const Db db = Open(PluginOptions("mode=zeros;log_file=" + later +
                                   "/log;metrics_file=" + later + "/db.prom"),
                     path_);
  PutRange(db.get(), 0, 1);
  const json status = Status();
  for (const std::string& part :
       {"log_file " + later + "/log: No such",
        "metrics_file " + later + "/db.prom: No such"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, part, status["warnings"].dump());
  }
  fs::create_directory(later);
  kernel_.AdvanceClock(5 * core::kSecondNanos);
  ReadFile(Wal());  // This gives cause for a line.
  EXPECT_TRUE(Eventually([&] {
    return Status()["warnings"].dump().find(later) == std::string::npos;
  }));
  EXPECT_PRED_FORMAT2(IsSubstring, " in " + path_, ReadFile(later + "/log"));
}

TEST_F(StatusTest, SurvivesAnyCounters) {
  EXPECT_EQ(WaitFor(Fork([&] {
              const Db db = Open(StockOptions(), path_);
              const int fd = memfd_create(core::kBoardName, MFD_CLOEXEC);
              EXPECT_EQ(Status()["reason"], "no_counters");

              struct stat directory {};
              ASSERT_EQ(stat(path_.c_str(), &directory), 0);
              const auto board = std::make_unique<core::Board>();
              std::memset(static_cast<void*>(board.get()), 0xff, sizeof *board);
              board->header.layout = core::kBoardLayout;
              board->slots[0].device = directory.st_dev;
              board->slots[0].inode = directory.st_ino;
              board->header.reasons[core::kMaxReasons - 1].name[0] = '\x1b';
              ASSERT_GT(write(fd, board.get(), sizeof *board / 2), 0);
              EXPECT_EQ(Status()["plain_median_micros"], UINT32_MAX);
              EXPECT_EQ(Run({"status", path_}).find('\x1b'), std::string::npos);
            })),
            0);
}

}  // namespace
}  // namespace prewal::test
