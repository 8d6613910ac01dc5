#ifndef PREWAL_ENV_CORE_POLICY_POLICY_H_
#define PREWAL_ENV_CORE_POLICY_POLICY_H_

#include <array>
#include <cstdint>

#include "env/core/os/mutex.h"
#include "env/core/os/units.h"
#include "env/core/policy/reason.h"

namespace prewal::core {

// A tail that nothing was written to for this long is trimmed.
constexpr uint64_t kIdleNanos = 2 * kSecondNanos;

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
  uint64_t waited_nanos = 0;  // For zeros, by the appends before it.
};

// Follows one database's workload, across its WALs. Does no I/O. Thread-safe.
class Policy {
 public:
  // Small syncs in a row, at one a second or more, that earn a tail. Starting
  // and ending one costs about as much as eight syncs gain.
  static constexpr uint64_t kWarmUpSyncs = 32;
  static constexpr uint64_t kResumeSyncs = 4;

  explicit Policy(uint64_t max_flush_bytes = 0)
      : max_flush_bytes_(static_cast<double>(max_flush_bytes)) {}

  // Returns the advice that follows.
  Advice RecordSync(const SyncRecord& sync);

  // The tail has ended, and the next needs another warm-up: a short one if this
  // tail has paid, else one twice as long as the last, so nothing flaps.
  void Interrupt(Reason reason);

  Advice Advise(uint64_t now_nanos);

  void ResetInChild() { mutex_.ResetInChild(); }

 private:
  void Follow(const SyncRecord& sync) PREWAL_REQUIRES(mutex_);
  bool KeepsGaining(const SyncRecord& sync) PREWAL_REQUIRES(mutex_);
  void EndStreak(Reason reason) PREWAL_REQUIRES(mutex_);

  const double max_flush_bytes_;
  Mutex mutex_;
  Reason objection_ PREWAL_GUARDED_BY(mutex_) = Reason::kRarelySynced;
  double mean_flush_bytes_ PREWAL_GUARDED_BY(mutex_) = 0;
  double recent_bytes_ PREWAL_GUARDED_BY(mutex_) = 0;
  // The times of the last plain syncs, and their median once a tail needs it.
  std::array<double, kWarmUpSyncs> plain_nanos_ PREWAL_GUARDED_BY(mutex_) = {};
  uint64_t plain_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;
  double median_plain_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  double credit_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;
  bool has_gained_ PREWAL_GUARDED_BY(mutex_) = false;  // Beyond doubt.
  uint64_t last_sync_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t streak_start_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t streak_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t warm_up_syncs_ PREWAL_GUARDED_BY(mutex_) = kWarmUpSyncs;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_POLICY_H_
