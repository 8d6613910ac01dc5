#ifndef PREWAL_TESTS_POWER_CUT_CAMPAIGN_H_
#define PREWAL_TESTS_POWER_CUT_CAMPAIGN_H_

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "tests/power_cut/ledger.h"
#include "tests/power_cut/opener.h"
#include "tests/power_cut/oracle.h"
#include "tests/power_cut/real_volume.h"
#include "tests/power_cut/route.h"
#include "tests/power_cut/tally.h"
#include "tests/support/files.h"

namespace prewal::test {

// Round after round, runs a writer into an accident and examines what is left.
// A violation fails the running test, and leaves a copy of the database and
// of its disk in $PREWAL_EVIDENCE_DIR if that is set. The seed fixes the
// workloads and faults, but not the scheduling of threads.
class Campaign {
 public:
  // An accident of the disk needs a `volume`; any other, null.
  Campaign(const Route& route, Accident accident, RealVolume* volume,
           uint64_t seed);

  void RunRound();
  const Tally& tally() const { return tally_; }

 private:
  struct Ending {
    int exit_code = 0;
    std::string complaints;
  };

  void StartAfresh();
  FaultPlan DrawFaults(std::mt19937_64& random) const;
  Ending RunWriter(const FaultPlan& faults, Outsider* outsider);
  void CountWrites();
  void CountSuccession();
  // These return violations.
  std::string JudgeEnding(const Ending& ending, bool disk_failed);
  std::string Examine();
  std::string ExamineCheckpoint();
  void KeepEvidence() const;

  const Route route_;
  RealVolume* const volume_;
  const ScratchDir disk_scratch_;
  const ScratchDir memory_scratch_{ScratchDir::Medium::kMemoryIfPossible};
  const std::string directory_;
  const std::string ledger_path_ = memory_scratch_ / "ledger";
  const std::shared_ptr<Ledger> ledger_ = MapLedger(ledger_path_);
  Opener opener_;
  std::mt19937_64 round_seeds_;
  Aftermath aftermath_;  // Its writes go on from round to round.
  Tally tally_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_CAMPAIGN_H_
