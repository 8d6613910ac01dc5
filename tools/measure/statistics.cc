#include "tools/measure/statistics.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace prewal::bench {

double Percentile(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  const double rank = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(rank);
  const size_t above = std::min(below + 1, values.size() - 1);
  return values[below] +
         (rank - std::floor(rank)) * (values[above] - values[below]);
}

Ratio PairedRatio(const std::vector<double>& numerators,
                  const std::vector<double>& denominators) {
  std::vector<double> ratios;
  for (size_t i = 0; i < numerators.size(); ++i) {
    if (denominators[i] > 0) ratios.push_back(numerators[i] / denominators[i]);
  }
  if (ratios.empty()) return {};

  // Seeded, so that the same samples always give the same report.
  std::mt19937 random(1);
  std::uniform_int_distribution<size_t> pick(0, ratios.size() - 1);
  std::vector<double> medians(2000);
  std::vector<double> resample(ratios.size());
  for (double& median : medians) {
    for (double& ratio : resample) ratio = ratios[pick(random)];
    median = Median(resample);
  }
  return {Median(ratios), Percentile(medians, 0.025),
          Percentile(medians, 0.975)};
}

bool IsSignificant(const Ratio& ratio, const Ratio& control) {
  return (ratio.low > 1 || ratio.high < 1) &&
         std::abs(std::log(ratio.value)) > std::abs(std::log(control.value));
}

}  // namespace prewal::bench
