#ifndef PREWAL_DB_BENCH_EXT_HARNESS_CHART_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_CHART_H_

#include <string>
#include <vector>

#include "tools/measure/experiment.h"

namespace prewal::bench {

// An SVG chart of each arm's commits/s over stock's against the flush size,
// with 95% intervals. Experiments that are in no sweep are left out.
std::string DrawChart(const std::vector<Experiment>& experiments,
                      const std::string& title);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_CHART_H_
