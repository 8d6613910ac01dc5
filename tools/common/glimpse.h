#ifndef PREWAL_TOOLS_COMMON_GLIMPSE_H_
#define PREWAL_TOOLS_COMMON_GLIMPSE_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "env/core/os/io.h"

// What /proc shows of prewal in a running process. The process writes most of
// it, so any text and any number may be in here.

namespace prewal::tools {

struct SyncGlimpse {
  uint64_t count = 0;
  std::optional<uint32_t> median_micros;  // Of the latest ones, however old.
  uint64_t age_seconds = 0;               // Of the very latest.
  std::vector<uint32_t> buckets{};
};

// Of all the syncs between the two, if those are more than the latest ones.
std::optional<uint32_t> MedianMicros(const SyncGlimpse& earlier,
                                     const SyncGlimpse& now);

struct DirectoryGlimpse {
  std::string version;
  std::string reason;  // Empty while pre-sizing.
  std::string explanation;
  uint64_t active_nanos = 0;  // The time of the last sync or change of state.
  SyncGlimpse presized;
  SyncGlimpse plain;
};

struct Glimpse {
  uint64_t taken_nanos = 0;
  std::optional<bool> is_loaded;  // Empty if we may not look.
  std::string version;            // Empty if it is unknown.
  bool has_foreign_layout = false;
  std::vector<std::string> troubles;
  std::map<core::FileId, DirectoryGlimpse> directories;
};

// Opens nothing of the process's but its counters.
Glimpse TakeGlimpse(pid_t pid);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_GLIMPSE_H_
