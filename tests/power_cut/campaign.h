#ifndef PREWAL_TESTS_POWER_CUT_CAMPAIGN_H_
#define PREWAL_TESTS_POWER_CUT_CAMPAIGN_H_

#include <cstdint>
#include <ostream>
#include <random>
#include <string>

#include "tests/power_cut/oracle.h"
#include "tests/power_cut/real_volume.h"
#include "tests/power_cut/route.h"
#include "tests/power_cut/workload.h"

namespace prewal::test {

// Each field but `acknowledged` counts rounds.
struct Tally {
  uint64_t rounds = 0;
  uint64_t interrupted = 0;  // The accident came before the writer's end.
  uint64_t reopened = 0;     // Began with what the last accident left.
  uint64_t outside_opens = 0;
  uint64_t marked = 0;
  uint64_t torn = 0;
  uint64_t stock_gaps = 0;
  uint64_t acknowledged = 0;  // Writes that had to survive.
  uint64_t losses = 0;
  uint64_t violations = 0;  // Losses included.
};

std::ostream& operator<<(std::ostream& out, const Tally& tally);

// Round after round, runs a writer into an accident and examines what is left.
// A violation fails the running test. The seed fixes the workloads and faults,
// but not the scheduling of threads.
class Campaign {
 public:
  // With SIGKILL, in `directory`.
  Campaign(const Route& route, const std::string& directory, uint64_t seed);
  // With an accident of the disk.
  Campaign(const Route& route, RealVolume* volume, Accident accident,
           uint64_t seed);

  void RunRound();
  const Tally& tally() const { return tally_; }

 private:
  struct Outcome {
    bool has_finished = false;
    std::string complaints;
  };

  FaultPlan DrawFaults(const Workload& workload);
  size_t DrawKillPoint(const Workload& workload);
  Outcome RunWriter(const Workload& workload);
  void OpenAsOutsider();
  void StartAfresh();

  const Route& route_;
  RealVolume* const volume_ = nullptr;
  const Accident accident_ = Accident::kKill;
  const std::string directory_;
  std::mt19937_64 random_;
  int64_t next_key_ = 0;
  int64_t promised_keys_ = 0;
  Tally tally_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_CAMPAIGN_H_
