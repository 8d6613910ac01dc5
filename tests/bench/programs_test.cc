// That the comparison programs run, report and clean up. No timing is checked.

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "prewal/options.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

using Json = nlohmann::json;
using testing::IsSubstring;
using Words = std::vector<std::string>;

class BenchTest : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_TRUE(std::filesystem::is_empty(disk_.path()));
  }

  static std::string Run(Words words, int exit_code = 0) {
    words[0].insert(0, PREWAL_PROGRAMS "/");
    std::string output;
    EXPECT_EQ(Subprocess(words).Wait(&output), exit_code) << output;
    return output;
  }

  std::string Compare(Words words, int exit_code = 0) {
    words.insert(words.begin() + 1, {"--dir=" + disk_.path(), "--repetitions=1",
                                     "--json=" + out_ / "json"});
    return Run(words, exit_code);
  }

  Json Result() const { return Json::parse(ReadFile(out_ / "json")); }

  ScratchDir disk_;
  ScratchDir out_;
};

TEST_F(BenchTest, SweepGivesATableJsonAndAChart) {
  EXPECT_PRED_FORMAT2(IsSubstring, "zeros / floor",
                      Compare({"prewal_bench", "--arms=all", "--sizes=100,4k",
                               "--commits=5", "--svg=" + out_ / "svg"}));
  const Json result = Result();
  EXPECT_PRED_FORMAT2(IsSubstring, "Linux",
                      result["kernel"].get<std::string>());
  ASSERT_EQ(result["experiments"].size(), 2U);
  for (const Json& arm : result["experiments"][1]["arms"]) {
    const std::set<std::string> presized = {"zeros", "fallocate", "sparse",
                                            "prealloc"};
    EXPECT_EQ(arm["presized_share"]["median"], presized.count(arm["name"]));
  }
  EXPECT_PRED_FORMAT2(IsSubstring, ">4 KB</text>", ReadFile(out_ / "svg"));
}

TEST_F(BenchTest, SavedResultOfAnyLoadIsDrawnAgain) {
  Compare({"prewal_bench", "--arms=auto", "--sizes=100", "--commits=5",
           "--loads=unsynced", "--svg=" + out_ / "first"});
  EXPECT_PRED_FORMAT2(IsSubstring, "Verdict: ",
                      Run({"prewal_db_bench", "--from=" + out_ / "json",
                           "--svg=" + out_ / "again"}));
  EXPECT_EQ(ReadFile(out_ / "again"), ReadFile(out_ / "first"));
  EXPECT_PRED_FORMAT2(IsSubstring, "is not a result",
                      Run({"prewal_db_bench", "--from=" + out_ / "first"}, 1));
}

TEST_F(BenchTest, EveryLoadRuns) {
  const std::string loads =
      "commit,distinct,first_wal,cold,unsynced,raft,compaction,switch,"
      "short_lived,crash_open";
  Compare({"prewal_bench", "--arms=zeros", "--sizes=100", "--commits=5",
           "--writers=2", "--wal_bytes=64K", "--loads=" + loads});
  EXPECT_EQ(Result()["experiments"].size(), 10U);
}

TEST_F(BenchTest, EachWriteBufferSizeIsMeasured) {
  Compare({"prewal_bench", "--arms=zeros", "--sizes=16K", "--loads=cold",
           "--write_buffer_sizes=128K,256K"});
  ASSERT_EQ(Result()["experiments"].size(), 2U);
  EXPECT_EQ(Result()["experiments"][1]["title"], "cold, 16 KB, WALs of 256 KB");
}

TEST_F(BenchTest, BadFlagsAreNamed) {
  for (const auto& [flag, message] :
       {std::pair{"--arms=fast", "unknown arm 'fast'"},
        {"--loads=heavy", "unknown load 'heavy'"},
        {"--sizes=1,big", "'big' in --sizes"},
        {"--options=mode=x", "for mode: expected"},
        {"--dir=/no/such", "cannot use /no/such"}}) {
    EXPECT_PRED_FORMAT2(IsSubstring, message,
                        Compare({"prewal_bench", flag}, 1));
  }
}

#ifdef PREWAL_DB_BENCH
class DriverTest : public BenchTest {
 protected:
  std::string Drive(const Words& flags, int exit_code = 0) {
    Words words = {"prewal_db_bench",
                   std::string("--db_bench=") + PREWAL_DB_BENCH,
                   "--options=mode=zeros", "--seconds=0.01"};
    words.insert(words.end(), flags.begin(), flags.end());
    return Compare(words, exit_code);
  }
};

TEST_F(DriverTest, GivesProgressAShortTableAVerdictAndAChart) {
  const std::string output = Drive({"--svg=" + out_ / "svg"});
  for (const char* part :
       {"[6/6] measuring", "\n64 KB, 1 writer ", "\nVerdict: "}) {
    EXPECT_PRED_FORMAT2(IsSubstring, part, output);
  }
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "p99", output);
  EXPECT_EQ(Result()["experiments"][0]["arms"][2]["presized_share"]["median"],
            1);
  EXPECT_PRED_FORMAT2(IsSubstring, ">prewal</text>", ReadFile(out_ / "svg"));
  EXPECT_PRED_FORMAT2(IsSubstring, "p99",
                      Drive({"--loads=threads", "--details"}));
}

TEST_F(DriverTest, WorksWithThePreload) {
  Drive({"--preload", "--loads=threads"});
  EXPECT_EQ(Result()["experiments"][0]["arms"][2]["presized_share"]["median"],
            1);
}

TEST_F(DriverTest, UsersValueSizeReplacesTheSweep) {
  Drive({"--loads=single", "--", "--value_size=1000"});
  ASSERT_EQ(Result()["experiments"].size(), 1U);
  EXPECT_EQ(Result()["experiments"][0]["title"], "1000 B, 1 writer");
}

TEST_F(DriverTest, CountsNeitherKeysNorReadsAsCommits) {
  // It claims 2,000 keys a second, which are 100 batches of 20.
  const std::string fixed = out_ / "db_bench";
  WriteFile(fixed, "#!/bin/sh\n" PREWAL_DB_BENCH
                   " \"$@\" 2>&1 | sed -E 's|[0-9]+ ops/sec|2000 ops/sec|'\n");
  ASSERT_EQ(chmod(fixed.c_str(), 0755), 0);
  const std::string output =
      Drive({"--db_bench=" + fixed, "--loads=batched,readwhilewriting",
             "--details", "--", "--num=400"});
  const Json experiments = Result()["experiments"];
  EXPECT_EQ(experiments[0]["arms"][0]["commits_per_second"]["median"], 100);
  EXPECT_EQ(experiments[1]["unit"], "reads");
  EXPECT_PRED_FORMAT2(IsSubstring, "reads/s", output);
}

TEST_F(DriverTest, ComparesWithRecyclingWhereTheEngineAllowsIt) {
  // Every release recycles in this recovery mode.
  WriteFile(out_ / "ini",
            "[Version]\nrocksdb_version=7.0.0\noptions_file_version=1.1\n"
            "[DBOptions]\ncreate_if_missing=true\nwal_recovery_mode="
            "kSkipAnyCorruptedRecords\nwal_dir=\n"
            "[CFOptions \"default\"]\n");
  Drive({"--loads=threads", "--", "--options_file=" + out_ / "ini"});
  EXPECT_EQ(Result()["experiments"][0]["arms"][3]["name"], "recycling");
}

TEST_F(DriverTest, KeepsOffARealDatabase) {
  const std::string real = out_ / "real";
  WriteFile(out_ / "ini", "[DBOptions]\r\n  wal_dir=" + real + "\r\n");
  for (const Words& flags :
       std::vector<Words>{{"--", "--wal_dir=" + real},
                          {"--", "--wal-dir=" + real},
                          {"--", "-wal_dir", real},
                          {"--", "--db=" + real},
                          {"--", "--"},
                          {"--", "--restore_dir=" + real},
                          {"--", "--flagfile=a,b"},
                          {"--", "--options_file", out_ / "ini"}}) {
    EXPECT_PRED_FORMAT2(IsSubstring, "at a real database", Drive(flags, 1));
  }
  Drive({"--loads=unsynced", "--", "--use_direct_reads=0",
         "--db_write_buffer_size", "0"});
}

TEST_F(DriverTest, FailureComesEarlyAndLeavesOldResults) {
  WriteFile(out_ / "json", "old");
  WriteFile(out_ / "svg", "old");
  for (const Words& flags :
       {Words{"--loads=single,heavy"}, Words{"--loads="},
        Words{"--options=mode=x"}, Words{"--db_bench=/no/such"},
        Words{"--", "--no_such_flag"}, Words{"--svg=" + out_ / "json"},
        Words{"--svg=" + out_ / "no/svg"}, Words{"--svg=" + out_.path()}}) {
    Words words = flags;
    words.insert(words.begin(), "--svg=" + out_ / "svg");
    EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "measuring", Drive(words, 1));
    EXPECT_EQ(ReadFile(out_ / "json") + ReadFile(out_ / "svg"), "oldold");
  }
}

TEST_F(BenchTest, DriverRefusesAnArmWithoutThePlugin) {
  const std::string forgetful = out_ / "db_bench";
  WriteFile(forgetful,
            "#!/bin/sh\nexec " PREWAL_DB_BENCH " \"$@\" --fs_uri=\n");
  ASSERT_EQ(chmod(forgetful.c_str(), 0755), 0);
  EXPECT_PRED_FORMAT2(IsSubstring, "prewal was not active",
                      Compare({"prewal_db_bench", "--db_bench=" + forgetful,
                               "--loads=single", "--", "--num=10"},
                              1));
}
#endif

TEST_F(BenchTest, ProbeGivesAnAnswer) {
  const std::string output =
      Run({"prewal", "probe", "--seconds=0.1", disk_.path()});
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "growing_again", output);
  EXPECT_TRUE(output.find("\nprewal run --") != std::string::npos ||
              output.find("\nDo not use it here: ") != std::string::npos);
  EXPECT_PRED_FORMAT2(
      IsSubstring, "growing_again",
      Run({"prewal", "probe", "--seconds=0.1", "--details", disk_.path()}));
}

TEST_F(BenchTest, ProbeClaimsNoGainWhereAutoDoesNotTry) {
  const std::string output =
      Run({"prewal", "probe", "--seconds=0.1", "--json", disk_.path()});
  const Json report = Json::parse(output.substr(output.find('{')));
  ASSERT_FALSE(report.at("experiments").empty());
  for (const Json& experiment : report.at("experiments")) {
    EXPECT_LT(experiment.at("flush_bytes"), Options().max_flush_bytes);
  }
}

TEST_F(BenchTest, ProbeCleansUpAfterCtrlC) {
  Subprocess probe(
      {PREWAL_PROGRAMS "/prewal", "probe", "--seconds=600", disk_.path()});
  ASSERT_TRUE(probe.ReadLine());
  ASSERT_FALSE(std::filesystem::is_empty(disk_.path()));
  kill(probe.pid(), SIGINT);
  EXPECT_EQ(probe.Wait(), 1);
}

}  // namespace
}  // namespace prewal::test
