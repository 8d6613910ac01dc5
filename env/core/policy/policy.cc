#include "env/core/policy/policy.h"

#include <algorithm>
#include <cmath>

namespace prewal::core {
namespace {

constexpr uint64_t kMaxWarmUpSyncs = 4096;
// A tail that served this many syncs was clearly worth having. It takes more to
// show that when the writes themselves ended it, as its trim then delays one.
constexpr uint64_t kPaidSyncs = 24;
constexpr uint64_t kPaidSyncsIfWritesChanged = 256;

// The mean covers about 16 syncs. One outlier counts as at most 8 times the
// limit, so it cannot end a tail on its own.
constexpr double kMeanWeight = 1.0 / 16;
constexpr double kOutlierFactor = 8;

// The time constant of Advice::recent_bytes.
constexpr double kRecentNanos = 4.0 * kSecondNanos;

// Zeros double the bytes written. Below this flush size that never outweighs a
// journal commit; above it, it does on a disk that is short of bandwidth.
constexpr double kAlwaysGainsBytes = 16 * kKiB;

// A tail starts with some credit and may save up more. One stall of the disk
// cannot use it all.
constexpr double kFirstCreditSyncs = 16;
constexpr double kMaxCreditSyncs = 128;
constexpr double kMaxDebitSyncs = 64;

}  // namespace

bool Policy::KeepsGaining(const SyncRecord& sync) {
  const auto nanos = static_cast<double>(sync.end_nanos - sync.start_nanos);
  if (!sync.presized) {
    const double weight = plain_sync_nanos_ == 0 ? 1 : kMeanWeight;
    plain_sync_nanos_ += weight * (nanos - plain_sync_nanos_);
    credit_syncs_ = kFirstCreditSyncs;
    return true;
  }
  if (mean_flush_bytes_ <= kAlwaysGainsBytes || plain_sync_nanos_ == 0) {
    return true;
  }
  // If the flushes have grown, the next warm-up measures plain ones again.
  const double saved_syncs = 1 - nanos / plain_sync_nanos_;
  credit_syncs_ = std::min(
      credit_syncs_ + std::max(saved_syncs, -kMaxDebitSyncs), kMaxCreditSyncs);
  return credit_syncs_ >= 0;
}

Advice Policy::RecordSync(const SyncRecord& sync) {
  {
    const MutexLock lock(&mutex_);
    Follow(sync);
  }
  return Advise(sync.end_nanos);
}

void Policy::Follow(const SyncRecord& sync) {
  if (sync.flush_bytes == 0) return;
  // Syncs may overlap.
  const uint64_t now_nanos = std::max(sync.end_nanos, last_sync_nanos_);
  const uint64_t pause_nanos = now_nanos - last_sync_nanos_;
  last_sync_nanos_ = now_nanos;
  if (objection_ == Reason::kNone && pause_nanos >= kIdleNanos) {
    EndStreak(Reason::kIdle);
  }

  const auto bytes = static_cast<double>(sync.flush_bytes);
  recent_bytes_ *= std::exp(-static_cast<double>(pause_nanos) / kRecentNanos);
  recent_bytes_ += bytes;
  mean_flush_bytes_ +=
      kMeanWeight *
      (std::min(bytes, kOutlierFactor * max_flush_bytes_) - mean_flush_bytes_);
  const bool gains = KeepsGaining(sync);
  if (mean_flush_bytes_ > max_flush_bytes_) {
    return EndStreak(Reason::kLargeFlushes);
  }
  if (!gains) return EndStreak(Reason::kNoGain);

  if (objection_ != Reason::kNone) {
    if (streak_syncs_ == 0) streak_start_nanos_ = now_nanos;
    if (now_nanos - streak_start_nanos_ > warm_up_syncs_ * kSecondNanos) {
      EndStreak(Reason::kRarelySynced);
      streak_start_nanos_ = now_nanos;
    }
  }
  if (++streak_syncs_ >= warm_up_syncs_) objection_ = Reason::kNone;
}

void Policy::Interrupt(Reason reason) {
  const MutexLock lock(&mutex_);
  EndStreak(reason);
}

void Policy::EndStreak(Reason reason) {
  if (objection_ == Reason::kNone) {
    const bool writes_changed =
        reason >= Reason::kRarelySynced && reason <= Reason::kSplitRecords;
    // A trial that loses costs more than a tail that is merely short.
    const uint64_t factor = reason == Reason::kNoGain ? 8 : 2;
    if (streak_syncs_ <
        warm_up_syncs_ +
            (writes_changed ? kPaidSyncsIfWritesChanged : kPaidSyncs)) {
      warm_up_syncs_ =
          std::clamp(factor * warm_up_syncs_, kWarmUpSyncs, kMaxWarmUpSyncs);
    } else {
      warm_up_syncs_ = writes_changed ? kWarmUpSyncs : kResumeSyncs;
    }
  }
  objection_ = reason;
  streak_syncs_ = 0;
}

Advice Policy::Advise(uint64_t now_nanos) {
  const MutexLock lock(&mutex_);
  if (objection_ == Reason::kNone &&
      now_nanos >= last_sync_nanos_ + kIdleNanos) {
    return {};
  }
  return {objection_, static_cast<uint64_t>(recent_bytes_),
          static_cast<uint64_t>(mean_flush_bytes_)};
}

}  // namespace prewal::core
