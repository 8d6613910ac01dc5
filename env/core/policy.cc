#include "env/core/policy.h"

#include <algorithm>
#include <cmath>

namespace prewal::core {
namespace {

constexpr uint64_t kMaxWarmUpSyncs = 4096;
// A tail that served this many syncs was clearly worth having.
constexpr uint64_t kPaidSyncs = 256;

// The mean covers about 16 syncs. One outlier counts as at most 8 times the
// limit, so it cannot end a tail on its own.
constexpr double kMeanWeight = 1.0 / 16;
constexpr double kOutlierFactor = 8;

// The time constant of Advice::recent_bytes.
constexpr double kRecentNanos = 4.0 * kSecondNanos;

}  // namespace

void Policy::RecordSync(uint64_t flush_bytes, uint64_t now_nanos) {
  if (flush_bytes == 0) return;
  now_nanos = std::max(now_nanos, last_sync_nanos_);  // Syncs may overlap.
  const uint64_t pause_nanos = now_nanos - last_sync_nanos_;
  last_sync_nanos_ = now_nanos;
  if (objection_ == Reason::kNone && pause_nanos >= kIdleNanos) {
    Interrupt(Reason::kRarelySynced);
  }

  const auto bytes = static_cast<double>(flush_bytes);
  recent_bytes_ *= std::exp(-static_cast<double>(pause_nanos) / kRecentNanos);
  recent_bytes_ += bytes;
  mean_flush_bytes_ +=
      kMeanWeight *
      (std::min(bytes, kOutlierFactor * max_flush_bytes_) - mean_flush_bytes_);
  if (mean_flush_bytes_ > max_flush_bytes_) {
    Interrupt(Reason::kLargeFlushes);
    return;
  }

  if (objection_ != Reason::kNone) {
    if (streak_syncs_ == 0) streak_start_nanos_ = now_nanos;
    if (now_nanos - streak_start_nanos_ > warm_up_syncs_ * kSecondNanos) {
      Interrupt(Reason::kRarelySynced);
      streak_start_nanos_ = now_nanos;
    }
  }
  if (++streak_syncs_ >= warm_up_syncs_) objection_ = Reason::kNone;
}

void Policy::Interrupt(Reason reason) {
  if (objection_ == Reason::kNone) {
    const bool paid = streak_syncs_ >= warm_up_syncs_ + kPaidSyncs;
    warm_up_syncs_ =
        paid ? kWarmUpSyncs : std::min(2 * warm_up_syncs_, kMaxWarmUpSyncs);
  }
  objection_ = reason;
  streak_syncs_ = 0;
}

Advice Policy::Advise(uint64_t now_nanos) const {
  if (objection_ == Reason::kNone &&
      now_nanos >= last_sync_nanos_ + kIdleNanos) {
    return {};
  }
  return {objection_, static_cast<uint64_t>(recent_bytes_)};
}

}  // namespace prewal::core
