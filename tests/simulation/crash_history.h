#ifndef PREWAL_TESTS_SIMULATION_CRASH_HISTORY_H_
#define PREWAL_TESTS_SIMULATION_CRASH_HISTORY_H_

#include <cstddef>
#include <random>
#include <string>
#include <vector>

#include "tests/simulation/disk_model.h"
#include "tests/simulation/oracle.h"

namespace prewal::test {

// What the core did in a directory that began empty, and what it promised.
struct CrashHistory {
  // After so many events, a sync of the WAL's first `bytes` had succeeded.
  struct Acknowledgement {
    size_t events;
    std::string name;
    size_t bytes;
  };

  // How many crashes left a WAL in each shape.
  struct Tally {
    int marked = 0;
    int skipped = 0;
    int blank = 0;         // See EndsInBlankWal.
    int older_marked = 0;  // See HasOlderPadding.
  };

  // Cuts the power `crashes` times after each event from `first_step` on, and
  // more often while a name is in doubt. Expects that all are recoverable.
  Tally CrashAtEveryStep(size_t first_step, int crashes,
                         std::mt19937_64* random) const;

  std::vector<DiskEvent> events;
  std::vector<Acknowledgement> acknowledgements;
  Files written;
  OlderPadding older_padding = OlderPadding::kNever;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_CRASH_HISTORY_H_
