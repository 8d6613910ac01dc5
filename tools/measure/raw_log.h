#ifndef PREWAL_TOOLS_MEASURE_RAW_LOG_H_
#define PREWAL_TOOLS_MEASURE_RAW_LOG_H_

#include <cstdint>
#include <string>

#include "env/core/os/io.h"
#include "prewal/options.h"
#include "tools/measure/experiment.h"

// Commits to a file, with no engine.

namespace prewal::bench {

struct RawLoad {
  uint64_t flush_bytes = 0;
  uint64_t commits = 0;
  core::SyncKind sync = core::SyncKind::kData;

  // Filled first, with as many commits each. After two, a WAL can have a spare.
  int earlier_wals = 0;
};

// Appends to a new WAL in `directory` through prewal's own writer, whose zeros
// are inside the measurement. With Mode::kOff the file grows, as RocksDB's WAL
// does, into preallocated space.
Sample AppendToNewLog(const std::string& directory, const RawLoad& load,
                      Mode mode);

// The floor: overwrites zeros that were written and synced beforehand.
Sample Overwrite(const std::string& path, const RawLoad& load);

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_MEASURE_RAW_LOG_H_
