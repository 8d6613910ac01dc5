#ifndef PREWAL_ENV_CORE_POLICY_POLICY_H_
#define PREWAL_ENV_CORE_POLICY_POLICY_H_

#include <cstdint>

#include "env/core/os/units.h"
#include "env/core/policy/reason.h"

namespace prewal::core {

// A tail that nothing was written to for this long is trimmed.
constexpr uint64_t kIdleNanos = 60 * kSecondNanos;

// What a database's syncs say about pre-sizing its WALs.
struct Advice {
  Reason objection = Reason::kRarelySynced;  // Binds only `auto`.
  uint64_t recent_bytes = 0;                 // Written in the last few seconds.
  uint64_t flush_bytes = 0;                  // The mean of the last few syncs.
};

struct SyncRecord {
  bool presized = false;
  uint64_t flush_bytes = 0;
  uint64_t start_nanos = 0;
  uint64_t end_nanos = 0;
};

// Follows one database's workload, across its WALs. Makes no system calls.
// Not thread-safe.
class Policy {
 public:
  // Small syncs in a row, at one a second or more, that earn a tail. Starting
  // and ending one costs about as much as eight syncs gain.
  static constexpr uint64_t kWarmUpSyncs = 32;

  explicit Policy(uint64_t max_flush_bytes = 0)
      : max_flush_bytes_(static_cast<double>(max_flush_bytes)) {}

  void RecordSync(const SyncRecord& sync);

  // The tail has ended, and the next must be earned again. Each tail that
  // ends before it has paid doubles the warm-up, so nothing flaps for long.
  void Interrupt(Reason reason);

  Advice Advise(uint64_t now_nanos) const;

 private:
  bool KeepsGaining(const SyncRecord& sync);

  double max_flush_bytes_;
  Reason objection_ = Reason::kRarelySynced;
  double mean_flush_bytes_ = 0;
  double recent_bytes_ = 0;
  double plain_sync_nanos_ = 0;  // The mean, when last appending plainly.
  double credit_syncs_ = 0;      // The time that the tail has saved, in those.
  uint64_t last_sync_nanos_ = 0;
  uint64_t streak_start_nanos_ = 0;
  uint64_t streak_syncs_ = 0;
  uint64_t warm_up_syncs_ = kWarmUpSyncs;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_POLICY_H_
