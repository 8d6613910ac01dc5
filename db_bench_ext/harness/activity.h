#ifndef PREWAL_DB_BENCH_EXT_HARNESS_ACTIVITY_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_ACTIVITY_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "prewal/options.h"
#include "prewal/stats.h"
#include "tools/measure/experiment.h"

// What an arm needs of the plugin, whichever the engine.

namespace prewal::bench {

// Empty for "stock" and "stock_again". An arm may also be a mode, or "prealloc"
// for zeros with prealloc_bytes=64M. Throws for any other, or a bad option.
std::optional<Options> PrewalOptionsOf(const std::string& arm,
                                       const std::string& more_options);

// Runs `load`, and fills in the share of its syncs that were pre-sized. Throws
// if the plugin has never seen a WAL in `wal_directory`.
Sample MeasureWithProof(
    const std::string& wal_directory,
    const std::function<std::vector<DirectoryStats>()>& get_stats,
    const std::function<Sample()>& load);

// For an arm in another process. Throws unless `log` shows that prewal was on.
// It has decisions and no counts, so the share is 1 if the last was to
// pre-size, else 0.
double ProveByLog(const std::string& log);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_ACTIVITY_H_
