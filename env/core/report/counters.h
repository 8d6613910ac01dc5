#ifndef PREWAL_ENV_CORE_REPORT_COUNTERS_H_
#define PREWAL_ENV_CORE_REPORT_COUNTERS_H_

#include <atomic>
#include <cstdint>

#include "env/core/policy/policy.h"
#include "env/core/report/board.h"
#include "prewal/stats.h"

namespace prewal::core {

using Counter = std::atomic<uint64_t>;

// A Histogram that needs no lock.
class AtomicHistogram {
 public:
  void Add(uint64_t value) {
    ++buckets_[value <= 1 ? 0 : 64 - __builtin_clzll(value - 1)];
    sum_ += value;
  }

  Histogram Read() const {
    Histogram histogram = {0, sum_, {std::begin(buckets_), std::end(buckets_)}};
    std::vector<uint64_t>& buckets = histogram.buckets;
    while (!buckets.empty() && buckets.back() == 0) buckets.pop_back();
    for (const uint64_t count : buckets) histogram.count += count;
    return histogram;
  }

 private:
  Counter buckets_[65] = {};
  Counter sum_{0};
};

// DirectoryStats is released, and has no room for the later counters.
struct FullStats : DirectoryStats {
  Histogram presized_sync_micros;
  Histogram plain_sync_micros;
};

struct Counters {
  void AddSync(const SyncRecord& sync) {
    (sync.presized ? presized_sync_micros : plain_sync_micros)
        .Add((sync.end_nanos - sync.start_nanos) / kMicrosecondNanos);
    flush_bytes.Add(sync.flush_bytes);
    board_entry.AddSync(sync);
  }

  BoardEntry board_entry;
  AtomicHistogram presized_sync_micros;
  AtomicHistogram plain_sync_micros;
  AtomicHistogram flush_bytes;
  Counter activations{0};
  Counter zero_bytes{0};
  Counter lease_breaks{0};
  Counter fallbacks[kReasonCount] = {};
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_COUNTERS_H_
