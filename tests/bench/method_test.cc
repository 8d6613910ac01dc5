// The statistics, on made-up samples.

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "tools/measure/report.h"

namespace prewal::bench {
namespace {

constexpr Metric kRate = &Sample::commits_per_second;

// Arms that are `gains` times as fast as the first, on a disk whose speed
// drifts twofold between repetitions and by 10% within one.
Experiment Simulate(const std::vector<std::pair<std::string, double>>& gains,
                    std::mt19937* random) {
  Experiment experiment;
  for (const auto& [name, gain] : gains) experiment.arms.push_back({name, {}});
  std::uniform_real_distribution<> drift(500, 1000);
  std::lognormal_distribution<> jitter(0, 0.1);
  for (int repetition = 0; repetition < 15; ++repetition) {
    const double micros = drift(*random);
    for (size_t i = 0; i < gains.size(); ++i) {
      const double latency = micros * jitter(*random) / gains[i].second;
      experiment.arms[i].samples.push_back(SampleOf({latency}, latency));
    }
  }
  return experiment;
}

TEST(StatisticsTest, PercentilesInterpolate) {
  EXPECT_EQ(Median({4, 1, 3, 2}), 2.5);
  EXPECT_EQ(Percentile({0, 100}, 0.99), 99);
  EXPECT_EQ(Percentile({7}, 0.999), 7);
}

TEST(StatisticsTest, FindsARealDifferenceAndRarelyInventsOne) {
  std::mt19937 random(1);
  int found = 0;
  int invented = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const Experiment e =
        Simulate({{"a", 1}, {"a", 1}, {"same", 1}, {"faster", 1.4}}, &random);
    const Gain gain = e.GainOver(e.arms[0], e.arms[3], &Sample::p99_micros);
    if (gain.is_significant && gain.ratio.value > 1) ++found;
    if (FormatGain(e.GainOver(e.arms[0], e.arms[2], kRate)) != "noise")
      ++invented;
  }
  EXPECT_EQ(found, 60);
  EXPECT_LE(invented, 7);
}

TEST(StatisticsTest, DifferenceMustExceedTheControls) {
  EXPECT_TRUE(IsSignificant({1.2, 1.1, 1.3}, {1.05, 1, 1.1}));
  EXPECT_FALSE(IsSignificant({1.2, 1.1, 1.3}, {0.7, 0.6, 0.8}));
  EXPECT_FALSE(IsSignificant({1.2, 0.9, 1.3}, {1, 1, 1}));
}

TEST(ExperimentTest, WarmsUpThenShufflesEachRepetition) {
  std::string order;
  std::vector<Arm> arms;
  for (const char name : {'a', 'b', 'c', 'd'}) {
    arms.push_back({{name}, [&order, name] {
                      order += name;
                      return SampleOf({1}, 1);
                    }});
  }
  const Experiment experiment = RunExperiment({".", 15, false}, "", arms);
  ASSERT_EQ(order.size(), 4U * 16);
  EXPECT_EQ(experiment.arms[3].samples.size(), 15U);
  std::set<std::string> orders;
  for (size_t i = 0; i < order.size(); i += 4)
    orders.insert(order.substr(i, 4));
  EXPECT_GT(orders.size(), 4U);  // More than rotations give.
}

}  // namespace
}  // namespace prewal::bench
