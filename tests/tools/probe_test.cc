// The probe's advice and its report, on made-up samples.

#include "tools/probe/probe.h"

#include <gtest/gtest.h>

#include "tools/probe/probe_report.h"

namespace prewal::bench {
namespace {

using core::Reason;
using testing::IsNotSubstring;
using testing::IsSubstring;

// Any smaller gain is noise, since two runs of stock differ by this much.
constexpr double kControlGain = 1.08;

Experiment WithGains(uint64_t bytes,
                     std::vector<std::pair<std::string, double>> gains) {
  gains.insert(gains.begin(),
               {{"growing", 1}, {"growing_again", kControlGain}});
  Experiment experiment = {"title", bytes, {}};
  for (const auto& [name, gain] : gains) {
    experiment.arms.push_back(
        {name, std::vector(5, SampleOf({1000 / gain}, 1000 / gain))});
  }
  return experiment;
}

// The spare's gains are at 16 KB, 64 KB and so on.
std::vector<Experiment> Measured(double zeros, double fallocate,
                                 const std::vector<double>& spare) {
  std::vector<Experiment> probe = {WithGains(
      2560, {{"zeros", zeros}, {"fallocate", fallocate}, {"sparse", 1}})};
  for (size_t i = 0; i < spare.size(); ++i) {
    probe.push_back(WithGains(16384 << (2 * i), {{"spare", spare[i]}}));
  }
  return probe;
}

ProbeAdvice AdviseOn(const std::vector<Experiment>& probe,
                     Reason objection = Reason::kNone) {
  return Advise(probe, {"somefs", objection});
}

std::string LastLine(const std::string& text) {
  return text.substr(text.rfind('\n', text.size() - 2) + 1);
}

TEST(ProbeTest, AdviceFollowsTheMeasurements) {
  EXPECT_EQ(AdviseOn(Measured(3, 1, {2})).options, "prewal");
  EXPECT_EQ(AdviseOn(Measured(1.2, 2, {2})).options,
            "id=prewal;mode=fallocate");
  EXPECT_EQ(AdviseOn(Measured(3, 1, {}), Reason::kUnknownFs).options,
            "id=prewal;mode=zeros");
  EXPECT_EQ(AdviseOn(Measured(1, 1, {2})).options, "");
  EXPECT_EQ(AdviseOn(Measured(1.1, 1, {2})).options, "");
  EXPECT_EQ(AdviseOn(Measured(3, 1, {}), Reason::kNetworkFs).options, "");
}

TEST(ProbeTest, NoGainIsClaimedAtOrBeyondARowOfNoise) {
  const ProbeAdvice advice = AdviseOn(Measured(2, 1, {1.5, 1.05, 1.3, 0.5}));
  EXPECT_EQ(advice.p50_crossover_bytes, 16384);
  EXPECT_EQ(advice.p99_crossover_bytes, 16384);
  EXPECT_EQ(FormatProbe(advice, {}),
            "Use prewal here: synced commits of 2.5 KB reach 2.00x the rate, "
            R"(and commits gain up to 16 KB.

  size of a commit   stock commits/s       with prewal
            2.5 KB              1000             2.00x
             16 KB              1000             1.50x
             64 KB              1000             noise
            256 KB              1000             1.30x
              1 MB              1000             0.50x

Above 1x is faster than stock, and "noise" is no clear difference.
These commits only write a WAL, so a server gains less.
By default, prewal stops pre-sizing at any size where it is slower.

If your program links the plugin, set its fs_uri to 'prewal'.
Otherwise, put this in front of the command that starts the database:
prewal run --
)");
}

TEST(ProbeTest, CrossoverNeedsAGainInItsLatencyAndInTheRate) {
  std::vector<Experiment> probe = Measured(2, 1, {1.5, 1.3});
  for (Sample& sample : probe[0].arms[2].samples) sample.p99_micros = 990;
  EXPECT_EQ(AdviseOn(probe).p50_crossover_bytes, std::nullopt);
  EXPECT_EQ(AdviseOn(probe).p99_crossover_bytes, 0);
  for (Sample& sample : probe[2].arms[2].samples)
    sample.commits_per_second = 1010;
  EXPECT_EQ(AdviseOn(probe).p50_crossover_bytes, 16384);
  EXPECT_EQ(AdviseOn(Measured(2, 1, {})).p50_crossover_bytes, 2560);
  EXPECT_EQ(AdviseOn(Measured(2, 1, {0.5})).p50_crossover_bytes, 2560);
}

TEST(ProbeTest, RowsAndLastLineAreOfTheAdvisedMechanism) {
  const std::string report = FormatProbe(AdviseOn(Measured(1, 2, {3})), {});
  EXPECT_PRED_FORMAT2(IsSubstring, " 2.00x\n", report);
  EXPECT_PRED_FORMAT2(IsNotSubstring, "16 KB", report);
  EXPECT_EQ(LastLine(report),
            "prewal run --options='id=prewal;mode=fallocate' --\n");
}

TEST(ProbeTest, RefusalComesFirstAndLastEvenWithDetails) {
  const std::vector<Experiment> probe = Measured(1, 1, {1});
  const std::string report = FormatProbe(AdviseOn(probe), probe);
  EXPECT_EQ(report.find("prewal is not advised"), 0U);
  EXPECT_PRED_FORMAT2(IsSubstring, "growing_again", report);
  EXPECT_EQ(LastLine(report).find("Do not use it here: "), 0U);
}

}  // namespace
}  // namespace prewal::bench
