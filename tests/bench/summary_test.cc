// What the summary and the chart say about given figures.

#include "db_bench_ext/harness/summary.h"

#include <gtest/gtest.h>

#include "db_bench_ext/harness/chart.h"

namespace prewal::bench {
namespace {

using testing::IsSubstring;

class SummaryTest : public testing::Test {
 protected:
  Result::Case& Add(const std::string& title, double gain,
                    bool is_significant) {
    return result_.cases.emplace_back(
        Result::Case{title,
                     true,
                     true,
                     7,
                     1000,
                     {1, 0.96, 1.02},
                     {{"prewal",
                       1000 * gain,
                       {{gain, gain - 0.1, gain + 0.1}, is_significant}}}});
  }

  Result result_ = {"RocksDB 1.2.3", "xfs, 2 cores", "", "",
                    false,           {"prewal"},     {}};
};

TEST_F(SummaryTest, VerdictNamesTheBestGainAndEveryLoss) {
  Add("noisy", 3, false);
  EXPECT_EQ(VerdictOn(result_), "prewal makes no clear difference here.");
  Add("small", 2.2, true);
  Add("medium", 1.4, true);
  EXPECT_EQ(VerdictOn(result_),
            "prewal is faster in 2 of 3 cases, up to 2.2 times (small), and "
            "slower in none.");
  Add("large", 0.8, true);
  EXPECT_PRED_FORMAT2(IsSubstring,
                      "but also slower than stock (0.80x at large).",
                      VerdictOn(result_));
}

TEST_F(SummaryTest, VerdictLeavesOutReadsAndCasesWithFewRuns) {
  Add("reads", 0.86, true).counts_commits = false;
  Add("hasty", 2, false).repetitions = 4;
  EXPECT_PRED_FORMAT2(IsSubstring, "no verdict", VerdictOn(result_));
  EXPECT_PRED_FORMAT2(IsSubstring, "too few runs", Summarize(result_));
}

TEST_F(SummaryTest, VerdictClaimsNothingWherePrewalDoesNothing) {
  Add("lucky", 1.2, true).entries[0].was_presized = false;
  EXPECT_PRED_FORMAT2(IsSubstring, "did not pre-size", VerdictOn(result_));
  result_.why_not_here = "the file system has no disk to sync";
  EXPECT_EQ(VerdictOn(result_),
            "prewal leaves the WAL alone here, since the file system has no "
            "disk to sync.");
}

TEST_F(SummaryTest, RowHasBothRatesTheGainAndTheNoise) {
  Add("small", 2.2, true);
  Add("large", 1.1, false);
  EXPECT_PRED_FORMAT2(
      IsSubstring,
      "small                    1000       2200  2.20x      4%\n"
      "large                    1000       1100   none      4%\n",
      Summarize(result_));
}

TEST_F(SummaryTest, ChartStandsAloneAndKeepsUsersTextAsText) {
  Add("small", 2.2, true);
  result_.load = "with --x=<a&b>\x01";
  const std::string chart = DrawChart(result_);
  for (const char* part :
       {">prewal<", ">stock<", ">noise", ">2.20x<", ">1000/s<", "RocksDB 1.2.3",
        "xfs, 2 cores", "2.2 times as fast", "--x=&lt;a&amp;b&gt; <"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, part, chart);
  }
}

}  // namespace
}  // namespace prewal::bench
