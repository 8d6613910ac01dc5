#ifndef PREWAL_ENV_CORE_POLICY_POLICY_H_
#define PREWAL_ENV_CORE_POLICY_POLICY_H_

#include <cstdint>

#include "env/core/os/mutex.h"
#include "env/core/os/units.h"
#include "env/core/policy/reason.h"

namespace prewal::core {

// Padding that nothing was written to for this long is trimmed.
constexpr uint64_t kIdleNanos = 2 * kSecondNanos;

// Zeros in the live file suit commits up to this size. Of larger ones, so many
// meet a fill that their p99 is worse than stock's, and only a spare gains.
constexpr uint64_t kSmallCommitBytes = 5 * kKiB;

// What a database's syncs say about pre-sizing its WALs.
struct Advice {
  Reason objection = Reason::kRarelySynced;  // Binds only `auto`.
  uint64_t recent_bytes = 0;                 // Written in the last few seconds.
  uint64_t flush_bytes = 0;                  // The mean of the last few syncs.

  // The first sync since the last silence of kIdleNanos; kNever during one.
  uint64_t busy_since_nanos = kNever;

  bool has_small_commits() const { return flush_bytes <= kSmallCommitBytes; }
};

struct SyncRecord {
  bool presized = false;
  uint64_t flush_bytes = 0;
  uint64_t start_nanos = 0;
  uint64_t end_nanos = 0;
  uint64_t waited_nanos = 0;  // For zeros, by the appends before it.

  // A spare is being prepared, and this WAL did not have one.
  bool is_slowed_by_spare = false;
};

// Follows one database's workload, across its WALs. A warm-up of plain syncs
// shows what one of them takes. From then on an account holds the time that
// pre-sizing has saved, counted in such syncs, and pre-sizing ends when that is
// spent. Does no I/O. Thread-safe.
class Policy {
 public:
  // Small syncs in a row, at one a second or more, that earn padding. Starting
  // and ending it costs about as much as eight syncs gain.
  static constexpr uint64_t kWarmUpSyncs = 32;
  static constexpr uint64_t kResumeSyncs = 4;

  explicit Policy(uint64_t max_flush_bytes = 0)
      : max_flush_bytes_(static_cast<double>(max_flush_bytes)) {}

  // For a sync that carried data. Returns the advice that follows.
  Advice RecordSync(const SyncRecord& sync);

  // The padding has ended, and the next needs another warm-up: a short one if
  // this padding has paid, else one longer than the last, so nothing flaps.
  // A lasting reason concerns its own WAL alone, and a pause does not come and
  // go by itself, so both are ignored.
  void Interrupt(Reason reason);

  Advice Advise(uint64_t now_nanos);

  void ResetInChild() { mutex_.ResetInChild(); }

 private:
  void LearnFrom(const SyncRecord& sync) PREWAL_REQUIRES(mutex_);
  void MeasurePlain(double nanos) PREWAL_REQUIRES(mutex_);
  bool KeepsGaining(const SyncRecord& sync) PREWAL_REQUIRES(mutex_);
  void EndStreak(Reason reason) PREWAL_REQUIRES(mutex_);
  Advice AdviceAt(uint64_t now_nanos) const PREWAL_REQUIRES(mutex_);

  const double max_flush_bytes_;
  Mutex mutex_{Mutex::Robust{}};
  Reason objection_ PREWAL_GUARDED_BY(mutex_) = Reason::kRarelySynced;
  double mean_flush_bytes_ PREWAL_GUARDED_BY(mutex_) = 0;
  double recent_bytes_ PREWAL_GUARDED_BY(mutex_) = 0;
  double mean_plain_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t plain_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;  // In that mean.
  // The account of this streak, the most that it has held, and the most that
  // one sync has cost it.
  double saved_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;
  double most_saved_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;
  double worst_stall_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t slowed_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t last_sync_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t busy_since_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t streak_start_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t streak_syncs_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t warm_up_syncs_ PREWAL_GUARDED_BY(mutex_) = kWarmUpSyncs;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_POLICY_H_
