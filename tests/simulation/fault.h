#ifndef PREWAL_TESTS_SIMULATION_FAULT_H_
#define PREWAL_TESTS_SIMULATION_FAULT_H_

#include <functional>
#include <mutex>
#include <ostream>
#include <set>

#include "tests/support/hooked_kernel.h"

namespace prewal::test {

// Besides errno values.
constexpr int kShortTransfer = -1;
constexpr int kSlowFill = -2;

enum class Persistence {
  kOnce,
  kSameKind,    // From then on, every call of the kind that failed first.
  kEverything,  // From then on, every call that can fail in this way.
};

struct FaultPlan {
  int error;
  Persistence persistence;
};

void PrintTo(const FaultPlan& plan, std::ostream* out);

// Fails the core's system call number `index`, counting those that can fail
// with the plan's error.
class Fault {
 public:
  Fault(const FaultPlan& plan, int index) : plan_(plan), calls_left_(index) {}

  ssize_t Intercept(Call& call, const Proceed& proceed);

  // Intercept, as the kernel's hook.
  Hook AsHook();

  bool HasFired();

  // Whether it has hit a call that the engine's own work depends on. Nothing
  // may fail if it has only refused extensions, or has done no harm.
  bool MayFailWork();

  // Whether a sync of a WAL or of its directory has failed since the last call.
  bool TakeFailedSync();

 private:
  enum class Kind { kFill, kGrow, kShrink, kOther };

  bool Applies(const Call& call) const;
  bool Strikes(const Call& call);

  const FaultPlan plan_;
  std::mutex mutex_;
  int calls_left_;
  uint64_t fill_end_ = 0;
  std::set<std::pair<Op, Kind>> struck_;
  bool was_interrupted_ = false;
  bool has_failed_sync_ = false;
};

// Passes the calls that may fail to `fault`.
using FaultRun = std::function<void(Fault* fault)>;

// Calls `run` with a fault at each index in turn, until one is not reached.
// Each run has a process of its own. Returns how many fired.
int ForEachFault(const FaultPlan& plan, const FaultRun& run);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_FAULT_H_
