#include "env/core/policy/visits.h"

#include <algorithm>

namespace prewal::core {
namespace {

// Copying this much takes about as long as one pre-sized sync saves.
constexpr uint64_t kMoveBytesPerSync = 128 * kKiB;

constexpr uint64_t kShortestGainNanos = 2 * kSecondNanos;
constexpr uint64_t kMaxHoldNanos = 600 * kSecondNanos;

}  // namespace

void Visits::Record(uint64_t now_nanos) {
  last_nanos_ = now_nanos;
  syncs_since_last_ = 0;
}

void Visits::RecordCostly(uint64_t now_nanos, uint64_t move_bytes) {
  const uint64_t last_nanos = last_nanos_;
  const uint64_t gap_nanos = now_nanos - std::min(now_nanos, last_nanos);
  const bool has_paid =
      last_nanos == 0 || (gap_nanos >= kShortestGainNanos &&
                          syncs_since_last_ >= move_bytes / kMoveBytesPerSync);
  // A reader that keeps its pace then never leaves a gap that is long enough.
  hold_nanos_ = has_paid
                    ? kLeftAloneNanos
                    : std::clamp(2 * gap_nanos, kLeftAloneNanos, kMaxHoldNanos);
  Record(now_nanos);
}

}  // namespace prewal::core
