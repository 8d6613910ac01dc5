#include "env/core/policy/visits.h"

#include <algorithm>

namespace prewal::core {
namespace {

// Copying this much takes about as long as one pre-sized sync saves.
constexpr uint64_t kMoveBytesPerSync = 128 * kKiB;

constexpr uint64_t kShortestGainNanos = 2 * kSecondNanos;

}  // namespace

void Visits::Record(uint64_t now_nanos, uint64_t wal_bytes) {
  const uint64_t last_nanos = last_nanos_.exchange(now_nanos);
  const uint64_t syncs = syncs_since_last_.exchange(0);
  const uint64_t gap_nanos = now_nanos - std::min(now_nanos, last_nanos);
  if (last_nanos == 0) hold_nanos_ = kLeftAloneNanos;
  if (last_nanos == 0 || gap_nanos < kLeftAloneNanos) return;
  // If the last gap would not have paid for a move, the next has to be twice as
  // long. A reader that keeps its pace then never leaves one.
  hold_nanos_ =
      gap_nanos < kShortestGainNanos ? 2 * gap_nanos : kLeftAloneNanos;
  hold_syncs_ = syncs < wal_bytes / kMoveBytesPerSync ? 2 * syncs : 0;
}

bool Visits::AllowPadding(uint64_t now_nanos) const {
  return now_nanos >= last_nanos_ + hold_nanos_ &&
         syncs_since_last_ >= hold_syncs_;
}

}  // namespace prewal::core
