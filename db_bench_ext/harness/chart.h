#ifndef PREWAL_DB_BENCH_EXT_HARNESS_CHART_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_CHART_H_

#include <string>

#include "db_bench_ext/harness/result.h"

namespace prewal::bench {

// An SVG chart of the gain over stock in each case. It needs no text beside it:
// it has the verdict, the machine, the versions and the noise.
std::string DrawChart(const Result& result);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_CHART_H_
