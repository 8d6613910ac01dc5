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

// A warm-up must suffice to forget a first sync that was slow.
constexpr double kPlainWeight = 1.0 / 8;

// The time constant of Advice::recent_bytes.
constexpr double kRecentNanos = 4.0 * kSecondNanos;

// A tail earns credit while its syncs take less than this share of a plain
// one's time. The rest pays for what no sync shows, such as the zeros' CPU.
constexpr double kWorthwhileShare = 0.9;

// In plain syncs. One stall of the disk cannot use up a full account.
struct CreditTerms {
  double first;
  double most;
  double largest_debit;
};

// Few small commits meet a fill, so a slow one is the disk's doing, and the
// typical sync decides. Of larger ones many do, and the mean decides.
constexpr double kSmallFlushBytes = 16 * kKiB;
constexpr CreditTerms kSmallFlushTerms = {32, 1024, 1};
constexpr CreditTerms kLargeFlushTerms = {16, 128, 16};

}  // namespace

bool Policy::KeepsGaining(const SyncRecord& sync) {
  const CreditTerms terms = mean_flush_bytes_ <= kSmallFlushBytes
                                ? kSmallFlushTerms
                                : kLargeFlushTerms;
  const auto nanos = static_cast<double>(sync.end_nanos - sync.start_nanos +
                                         sync.waited_nanos);
  const double counted_nanos =
      std::min(nanos, (1 + terms.largest_debit) * plain_sync_nanos_);
  if (!sync.presized) {
    plain_sync_nanos_ =
        plain_sync_nanos_ == 0
            ? nanos
            : plain_sync_nanos_ +
                  kPlainWeight * (counted_nanos - plain_sync_nanos_);
    credit_syncs_ = terms.first;
    has_gained_ = false;
    return true;
  }
  if (plain_sync_nanos_ == 0) return true;
  // If the flushes have grown, the next warm-up measures plain ones again.
  credit_syncs_ = std::min(
      credit_syncs_ + kWorthwhileShare - counted_nanos / plain_sync_nanos_,
      terms.most);
  if (credit_syncs_ >= 4 * terms.first) has_gained_ = true;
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
    const uint64_t paid_syncs = writes_changed ? kPaidSyncsIfWritesChanged : kPaidSyncs;
    if (reason == Reason::kNoGain ? !has_gained_ : streak_syncs_ < warm_up_syncs_ + paid_syncs) {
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
