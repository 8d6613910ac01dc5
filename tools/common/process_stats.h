#ifndef PREWAL_TOOLS_COMMON_PROCESS_STATS_H_
#define PREWAL_TOOLS_COMMON_PROCESS_STATS_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "env/core/os/io.h"
#include "env/core/report/stats_block.h"

// Reads the statistics of another process from its board. That process wrote
// them, so any text and any number may be in here.

namespace prewal::tools {

// A copy of one directory's block, with its reason in the writer's own words.
struct BlockCopy {
  // The time of its last sync or change of state.
  uint64_t active_nanos() const;

  core::StatsBlock block;
  std::string version;
  std::string reason;  // Empty while pre-sizing.
  std::string explanation;
};

// What /proc shows of prewal in a process at one moment.
struct ProcessStats {
  // Null if the process shows no block for that directory.
  const BlockCopy* Find(const core::FileId& directory) const;

  uint64_t taken_nanos = 0;
  std::optional<bool> is_loaded;  // Empty if we may not look.
  std::string version;            // Empty if it is unknown.
  bool has_foreign_layout = false;
  std::vector<std::string> warnings;
  std::map<core::FileId, BlockCopy> directories;
};

// Opens no file of the process's but its board.
ProcessStats ReadProcessStats(pid_t pid);

// The median of the syncs between two copies of `SyncTimes`, or of the last 128
// if there were no more than that. Empty if there has never been one.
std::optional<uint64_t> MedianMicros(const core::SyncTimes& earlier,
                                     const core::SyncTimes& now);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_PROCESS_STATS_H_
