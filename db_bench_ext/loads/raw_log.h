#ifndef PREWAL_DB_BENCH_EXT_LOADS_RAW_LOG_H_
#define PREWAL_DB_BENCH_EXT_LOADS_RAW_LOG_H_

#include <cstdint>
#include <optional>
#include <string>

#include "db_bench_ext/harness/experiment.h"
#include "env/core/live/extend.h"

// Commits to a bare file, with no engine.

namespace prewal::bench {

struct RawLoad {
  uint64_t flush_bytes = 0;
  uint64_t commits = 0;
  core::SyncKind sync = core::SyncKind::kData;
};

// Appends to a new file at `path`. With a mechanism, the file is extended a
// step at a time, by the plugin's functions and inside the measurement. Without
// one it grows, as RocksDB's WAL does, into preallocated space.
Sample AppendToNewFile(const std::string& path, const RawLoad& load,
                       std::optional<core::Mechanism> mechanism);

// The floor: overwrites zeros that were written and synced beforehand.
Sample Overwrite(const std::string& path, const RawLoad& load);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_LOADS_RAW_LOG_H_
