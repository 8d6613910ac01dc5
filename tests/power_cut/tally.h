#ifndef PREWAL_TESTS_POWER_CUT_TALLY_H_
#define PREWAL_TESTS_POWER_CUT_TALLY_H_

#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <utility>

#include "tests/power_cut/outsider.h"
#include "tests/power_cut/recovery.h"

namespace prewal::test {

// What a campaign has seen. Fields count rounds unless they say otherwise.
struct Tally {
  struct Openings {
    uint64_t refused = 0;
    uint64_t gaps = 0;
    uint64_t losses = 0;
  };

  uint64_t rounds = 0;
  uint64_t interrupted = 0;  // The accident came before the writer's end.
  uint64_t reopened = 0;     // Began with what the last accident left.
  uint64_t switched = 0;     // Wrote to more than one WAL.
  uint64_t tracked = 0;      // RocksDB verified its WALs.
  uint64_t forked = 0;       // A child had a write acknowledged.
  uint64_t marked = 0;
  uint64_t torn = 0;        // A marked WAL.
  uint64_t stale = 0;       // See HasStaleRecords.
  uint64_t discarded = 0;   // e2fsck took blocks from a WAL.
  uint64_t fragmented = 0;  // A WAL had more extents than an ext4 inode holds.
  uint64_t hung = 0;        // In exit().
  uint64_t crashed = 0;
  uint64_t violations = 0;

  uint64_t acknowledged_writes = 0;
  uint64_t synced_writes = 0;  // Of those.
  uint64_t lost_writes = 0;    // In any opening.

  std::map<Stage, uint64_t> stages;  // A round may count for several.
  std::map<std::pair<Way, Strictness>, Openings> openings;
};

// As in "with_prewal.absolute".
std::string NameOf(Way way, Strictness strictness);

// One line of NAME=COUNT, which scripts/soak adds up.
std::ostream& operator<<(std::ostream& out, const Tally& tally);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_TALLY_H_
