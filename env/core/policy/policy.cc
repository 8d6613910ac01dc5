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

// Few small commits meet a fill, so a slow one is the disk's doing: most must
// take less than this share of a plain one's time. Of larger commits many meet
// one, so their mean counts. The rest pays for the zeros' CPU time.
constexpr double kSmallFlushBytes = 16 * kKiB;
constexpr double kWorthwhileShare = 0.85;
constexpr double kWorthwhileMeanShare = 0.95;

// A tail starts with some credit, in syncs, and may save up more. Neither one
// stall of the disk nor a busy spell can use up a full account.
constexpr double kFirstCreditSyncs = 16;
constexpr double kMaxDebitSyncs = 8;
constexpr double kMaxCreditSyncs = 256;
constexpr double kSmallFlushStake = 1.0 / 16;

// This much credit proves the gain. Small syncs get it at once when the quick
// ones lead by 64, so that a short spell without gain does not end their tail.
constexpr double kProvenCreditSyncs = 4 * kFirstCreditSyncs;
constexpr double kClearLeadSyncs = kFirstCreditSyncs + 64 * kSmallFlushStake;

}  // namespace

bool Policy::KeepsGaining(const SyncRecord& sync) {
  const auto nanos = static_cast<double>(sync.end_nanos - sync.start_nanos +
                                         sync.waited_nanos);
  if (!sync.presized) {
    plain_nanos_[plain_syncs_++ % kWarmUpSyncs] = nanos;
    credit_syncs_ = kFirstCreditSyncs;
    has_gained_ = false;
    median_plain_nanos_ = 0;
    return true;
  }
  if (plain_syncs_ < kWarmUpSyncs) return true;
  if (median_plain_nanos_ == 0) {
    auto sorted = plain_nanos_;
    std::sort(sorted.begin(), sorted.end());
    median_plain_nanos_ = std::max(sorted[kWarmUpSyncs / 2 - 1], 1.0);
  }
  // If the flushes have grown, the next warm-up measures plain ones again.
  const double share = nanos / median_plain_nanos_;
  if (mean_flush_bytes_ > kSmallFlushBytes) {
    credit_syncs_ += std::max(kWorthwhileMeanShare - share, -kMaxDebitSyncs);
  } else if (share < kWorthwhileShare) {
    credit_syncs_ += kSmallFlushStake;
    if (!has_gained_ && credit_syncs_ >= kClearLeadSyncs) {
      credit_syncs_ = kProvenCreditSyncs;
    }
  } else {
    // Zeros hardly make a small sync much slower. A neighbour on the disk does.
    credit_syncs_ -= share < 1.5 ? kSmallFlushStake : kSmallFlushStake / 8;
  }
  credit_syncs_ = std::min(credit_syncs_, kMaxCreditSyncs);
  if (credit_syncs_ >= kProvenCreditSyncs) has_gained_ = true;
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
    const uint64_t paid_syncs =
        writes_changed ? kPaidSyncsIfWritesChanged : kPaidSyncs;
    if (reason == Reason::kNoGain
            ? !has_gained_
            : streak_syncs_ < warm_up_syncs_ + paid_syncs) {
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
