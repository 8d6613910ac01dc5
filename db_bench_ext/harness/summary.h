#ifndef PREWAL_DB_BENCH_EXT_HARNESS_SUMMARY_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_SUMMARY_H_

#include <string>

#include "db_bench_ext/harness/result.h"

namespace prewal::bench {

// One sentence on the commits of the first entry, which is usually prewal.
std::string VerdictOn(const Result& result);

// What was measured, one row for each case, and the verdict.
std::string Summarize(const Result& result);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_SUMMARY_H_
