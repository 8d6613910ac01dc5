#ifndef PREWAL_DB_BENCH_EXT_LOADS_LOADS_H_
#define PREWAL_DB_BENCH_EXT_LOADS_LOADS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tools/measure/experiment.h"

// prewal_bench's loads. Each function prepares one arm, whose database lives as
// long as the Arm does, so the repetitions are slices of one long run.

namespace prewal::bench {

struct LoadSpec {
  std::string directory;
  std::string arm;
  std::string prewal_options;
  uint64_t value_bytes = 0;
  uint64_t writers = 1;
  uint64_t commits = 0;      // Of one writer in one repetition.
  uint64_t gap_seconds = 0;  // Between two bursts.
  uint64_t wal_bytes = 0;    // Of the crashed database.
  uint64_t write_buffer_bytes = 0;

  // Of one writer, for the log to grow by `bytes`.
  uint64_t CommitsToWrite(uint64_t bytes) const;

  // write_buffer_bytes, which is about the size of a WAL. If that is 0, such
  // that the 16 slices of a default run span four WAL switches or more.
  uint64_t WriteBufferBytes() const;
};

// Synced writes in a closed loop.
Arm CommitLoad(const LoadSpec& spec);
Arm UnsyncedLoad(const LoadSpec& spec);

// CommitLoad with many keys, so that flushes and compactions are real ones.
Arm DistinctLoad(const LoadSpec& spec);

// CommitLoad on a new database in each repetition. Opening it is not timed.
Arm ColdLoad(const LoadSpec& spec);

// Batches over three column families with manual_wal_flush, in bursts after
// pauses. The pauses are not timed.
Arm RaftLoad(const LoadSpec& spec);

// Bursts of CommitLoad, each spec.gap_seconds or a little more after the last.
Arm BurstyLoad(const LoadSpec& spec);

// CommitLoad, while another database on the disk compacts without pause.
Arm CompactionLoad(const LoadSpec& spec);

// A WAL switch and the synced write after it, timed as one commit.
Arm SwitchLoad(const LoadSpec& spec);

// Opening a new database, one synced write and closing it, as one commit.
Arm ShortLivedLoad(const LoadSpec& spec);

// Opening a database whose WAL a crash left behind, as one commit.
Arm CrashOpenLoad(const LoadSpec& spec);

// CommitLoad on LevelDB, if the build has it.
Arm LevelDbLoad(const LoadSpec& spec);

// Calls commit(index) spec.commits times on each of spec.writers threads.
Sample TimeWriters(const LoadSpec& spec,
                   const std::function<void(uint64_t)>& commit);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_LOADS_LOADS_H_
