#ifndef PREWAL_TESTS_POWER_CUT_LEDGER_H_
#define PREWAL_TESTS_POWER_CUT_LEDGER_H_

#include <atomic>
#include <memory>
#include <string>

#include "tests/power_cut/spare_witness.h"
#include "tests/power_cut/workload.h"

namespace prewal::test {

// Memory that a campaign shares with its programs. However a writer dies, it
// leaves here what it had begun and what the engine had acknowledged.
struct Ledger {
  static constexpr size_t kMaxWrites = 4096;

  Workload workload;
  Write writes[kMaxWrites];  // Up to and including `workload.farewell`.
  std::atomic<uint32_t> clock;
  std::atomic<size_t> finished_events;
  // Set by the campaign once it has taken the cue for the accident.
  std::atomic<bool> is_accident_due;
  SpareWitness spare;
  // The clock as a checkpoint began, once that has succeeded. Else 0.
  uint32_t checkpoint_began;
};

// Where a writer puts the checkpoint of the database in `directory`.
inline std::string CheckpointOf(const std::string& directory) {
  return directory + ".checkpoint";
}

// Maps the file at `path`, which starts blank if it is new. Throws.
std::shared_ptr<Ledger> MapLedger(const std::string& path);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_LEDGER_H_
