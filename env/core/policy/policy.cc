#include "env/core/policy/policy.h"

#include <algorithm>
#include <cmath>

namespace prewal::core {
namespace {

constexpr uint64_t kMaxWarmUpSyncs = 16384;

// Padding that saved this many syncs was worth having. It takes more when the
// writes themselves ended it, as its trim then delays one of them.
constexpr double kPaidSyncs = 12;
constexpr double kPaidSyncsIfWritesChanged = 128;

// The mean covers about 16 syncs. One outlier counts as at most 8 times the
// limit, so it cannot end padding on its own.
constexpr double kMeanWeight = 1.0 / 16;
constexpr double kOutlierFactor = 8;

// The time constant of Advice::recent_bytes.
constexpr double kRecentNanos = 4.0 * kSecondNanos;

// A pre-sized sync saves what it takes less than this share of a plain one. The
// rest pays for the zeros' CPU time. Of long commits, 1% or more also begin a
// WAL, which a spare makes slower, so they must gain more to be worth that.
double WorthwhileShare(double flush_bytes) {
  return flush_bytes <= 40 * kKiB ? 0.9 : 0.8;
}

// Zeros hardly make a small sync slower, so one without gain counts for little.
// One that is much slower is a neighbour's doing, and counts for still less.
double MaxShareOfSmallSync(double share) {
  return WorthwhileShare(0) + (share < 1.5 ? 0.04 : 0.015);
}

// A spare whose zeros slow plain syncs beyond this share will not earn it back.
constexpr double kMaxSlowedShare = 1.25;

// A trial may lose as much time as the plain syncs of kTrialBytes take, or as
// kTrialSyncsIfSmall of them. Savings of kMaxSavedSyncs outlast a busy spell of
// the disk, yet are soon spent if that is throttled.
constexpr double kTrialBytes = kMiB;
constexpr double kTrialSyncsIfSmall = 32;
constexpr double kMaxSavedSyncs = 1024;

// The longer a trial had to wait, the more it may lose.
constexpr double kTrialShareOfWait = 1.0 / 128;

}  // namespace

void Policy::MeasurePlain(double nanos) {
  plain_syncs_ = std::min(plain_syncs_ + 1, kMaxWarmUpSyncs);
  // One stall must not pass for the rule, or a loss would look like a gain. So
  // the mean starts from the quickest, and no sync raises it by much.
  if (plain_syncs_ <= kResumeSyncs) {
    if (plain_syncs_ == 1 || nanos < mean_plain_nanos_)
      mean_plain_nanos_ = nanos;
    return;
  }
  mean_plain_nanos_ +=
      std::min((nanos - mean_plain_nanos_) / static_cast<double>(plain_syncs_),
               mean_plain_nanos_ / kWarmUpSyncs);
}

bool Policy::KeepsGaining(const SyncRecord& sync) {
  const double nanos = std::max<double>(
      1, sync.end_nanos - sync.start_nanos + sync.waited_nanos);
  if (!sync.presized && !sync.is_slowed_by_spare) {
    MeasurePlain(nanos);
    return true;
  }
  // If the flushes have grown, the next warm-up measures plain ones again.
  if (plain_syncs_ <= kResumeSyncs) return true;
  double share = nanos / mean_plain_nanos_;
  const bool is_small = mean_flush_bytes_ <= kSmallCommitBytes;
  if (is_small) share = std::min(share, MaxShareOfSmallSync(share));
  if (sync.is_slowed_by_spare) {
    ++slowed_syncs_;
    saved_syncs_ =
        std::min(saved_syncs_ + kMaxSlowedShare - share, kMaxSavedSyncs);
  } else {
    // Credit from preparing a spare absorbed slow syncs, but saved no time.
    saved_syncs_ = std::min(std::min(saved_syncs_, most_saved_syncs_) +
                                WorthwhileShare(mean_flush_bytes_) - share,
                            kMaxSavedSyncs);
    most_saved_syncs_ = std::max(most_saved_syncs_, saved_syncs_);
  }
  worst_stall_syncs_ = std::max(worst_stall_syncs_, share);
  // One stall is the disk's doing.
  const double trial_syncs =
      is_small
          ? kTrialSyncsIfSmall
          : std::max(kTrialBytes / mean_flush_bytes_,
                     kTrialShareOfWait * static_cast<double>(warm_up_syncs_));
  return saved_syncs_ + worst_stall_syncs_ >= -trial_syncs;
}

Advice Policy::RecordSync(const SyncRecord& sync) {
  const BriefLock lock(&mutex_);
  LearnFrom(sync);
  return AdviceAt(sync.end_nanos);
}

void Policy::LearnFrom(const SyncRecord& sync) {
  // Syncs may overlap.
  const uint64_t now_nanos = std::max(sync.end_nanos, last_sync_nanos_);
  const uint64_t pause_nanos = now_nanos - last_sync_nanos_;
  last_sync_nanos_ = now_nanos;
  if (pause_nanos >= kIdleNanos) {
    busy_since_nanos_ = now_nanos;
    if (objection_ == Reason::kNone) EndStreak(Reason::kIdle);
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

  // The last spare is being used up, and shows nothing about plain syncs.
  if (objection_ == Reason::kNoGain && sync.presized) return;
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
  if (IsLasting(reason) || reason == Reason::kPaused) return;
  const BriefLock lock(&mutex_);
  EndStreak(reason);
}

void Policy::EndStreak(Reason reason) {
  const bool writes_changed =
      reason >= Reason::kRarelySynced && reason <= Reason::kSplitRecords;
  if (objection_ == Reason::kNone) {
    if (most_saved_syncs_ >=
        (writes_changed ? kPaidSyncsIfWritesChanged : kPaidSyncs)) {
      warm_up_syncs_ = writes_changed ? kWarmUpSyncs : kResumeSyncs;
    } else {
      // A trial that loses costs more than padding that is merely brief.
      const uint64_t next_syncs = reason == Reason::kNoGain
                                      ? 8 * (warm_up_syncs_ + slowed_syncs_)
                                      : 2 * warm_up_syncs_;
      warm_up_syncs_ = std::clamp(next_syncs, kWarmUpSyncs, kMaxWarmUpSyncs);
    }
  }
  // The plain syncs that were measured are no longer like today's.
  if (reason == Reason::kLargeFlushes || reason == Reason::kNoGain) {
    plain_syncs_ = 0;
    warm_up_syncs_ = std::max(warm_up_syncs_, kWarmUpSyncs);
  }
  saved_syncs_ = most_saved_syncs_ = worst_stall_syncs_ = 0;
  slowed_syncs_ = 0;
  objection_ = reason;
  streak_syncs_ = 0;
}

Advice Policy::Advise(uint64_t now_nanos) {
  const BriefLock lock(&mutex_);
  return AdviceAt(now_nanos);
}

Advice Policy::AdviceAt(uint64_t now_nanos) const {
  const bool is_quiet = now_nanos >= last_sync_nanos_ + kIdleNanos;
  if (objection_ == Reason::kNone && is_quiet) return {};
  return {objection_, static_cast<uint64_t>(recent_bytes_),
          static_cast<uint64_t>(mean_flush_bytes_),
          is_quiet ? kNever : busy_since_nanos_};
}

}  // namespace prewal::core
