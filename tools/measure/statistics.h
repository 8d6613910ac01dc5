#ifndef PREWAL_TOOLS_MEASURE_STATISTICS_H_
#define PREWAL_TOOLS_MEASURE_STATISTICS_H_

#include <vector>

namespace prewal::bench {

// The value below which `fraction` of `values` lie, interpolated. 0 if empty.
double Percentile(std::vector<double> values, double fraction);

inline double Median(const std::vector<double>& values) {
  return Percentile(values, 0.5);
}

// The median of ratios that were each taken within one repetition, and its 95%
// bootstrap interval.
struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;
};

Ratio PairedRatio(const std::vector<double>& numerators,
                  const std::vector<double>& denominators);

// Whether `ratio` is a difference and not noise: its interval excludes 1, and
// it is further from 1 than `control`, the ratio of two identical arms.
bool IsSignificant(const Ratio& ratio, const Ratio& control);

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_MEASURE_STATISTICS_H_
