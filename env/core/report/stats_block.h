#ifndef PREWAL_ENV_CORE_REPORT_STATS_BLOCK_H_
#define PREWAL_ENV_CORE_REPORT_STATS_BLOCK_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "env/core/policy/policy.h"
#include "env/core/policy/reason.h"
#include "prewal/stats.h"

// The one record of what prewal has done in a directory. GetStats, the metrics
// and `prewal status` are views of it. The last reads it from another process,
// so any change to these structs needs a new kBoardLayout.
//
// Everything here is thread-safe, takes no lock and makes no system call.

namespace prewal::core {

// An atomic that starts at zero and can be copied.
template <typename Value>
struct Cell : std::atomic<Value> {
  Cell() : std::atomic<Value>(Value{}) {}
  Cell(const Cell& other) : std::atomic<Value>(other.load()) {}
  Cell& operator=(const Cell& other) {
    if (this != &other) this->store(other.load());
    return *this;
  }
  using std::atomic<Value>::operator=;
};

using Counter = Cell<uint64_t>;

// Counts values up to 2^kTopBit, in 2^kSplitBits buckets to each doubling. A
// power of two is the last value of its bucket, as Prometheus wants it.
template <int kTopBit, int kSplitBits>
struct Distribution {
  static constexpr size_t kSplit = size_t{1} << kSplitBits;
  static constexpr size_t kBuckets = (kTopBit - kSplitBits + 1) * kSplit;

  // The least value of `bucket`, except that the first bucket counts 0 too.
  static constexpr uint64_t LowestOf(size_t bucket) {
    if (bucket < kSplit) return bucket + 1;
    return ((kSplit + bucket % kSplit) << (bucket / kSplit - 1)) + 1;
  }

  void Add(uint64_t value) {
    const uint64_t below = std::max<uint64_t>(value, 1) - 1;
    const int shift = 63 - kSplitBits - __builtin_clzll(below | kSplit);
    ++buckets[std::min(shift * kSplit + (below >> shift), kBuckets - 1)];
    sum += value;
  }

  // Adds all of its values to `histogram`, which has one bucket to a doubling.
  void AddTo(Histogram* histogram) const {
    histogram->sum += sum;
    size_t bit = 0;
    for (size_t i = 0; i < kBuckets; ++i) {
      if (LowestOf(i) > uint64_t{1} << bit) ++bit;
      const uint64_t count = buckets[i];
      if (count == 0) continue;
      if (histogram->buckets.size() <= bit) histogram->buckets.resize(bit + 1);
      histogram->buckets[bit] += count;
      histogram->count += count;
    }
  }

  Counter buckets[kBuckets];
  Counter sum;
};

// How long the syncs of one kind took, in microseconds.
struct SyncTimes {
  static constexpr size_t kRecent = 128;

  Distribution<32, 3> all;
  Counter count;
  Cell<uint32_t> recent[kRecent];  // Sync n is at n % kRecent.
  Counter last_nanos;              // When the last one ended.
};

// Whether the newest WAL is padded, and why not. It changes as a whole.
struct alignas(4) DirectoryState {
  static constexpr auto kClosed = static_cast<uint8_t>(Reason::kClosed);

  uint8_t reason = kClosed;  // A Reason, which is kClosed between two WALs.
  // The last WAL's reason, from its close until the database's. A successor
  // that has the same reason does not count as a change.
  uint8_t former_reason = kClosed;
  uint16_t cause = 0;  // The errno behind the reason, or 0.
};

// Reasons can be added up to this number without a new layout.
constexpr size_t kMaxReasons = 64;
static_assert(kReasonCount <= kMaxReasons);

struct StatsBlock {
  void AddSync(const SyncRecord& sync) {
    SyncTimes& times = sync.presized ? presized : plain;
    const uint64_t micros =
        (sync.end_nanos - sync.start_nanos) / kMicrosecondNanos;
    times.all.Add(micros);
    times.recent[times.count++ % SyncTimes::kRecent].store(
        std::min<uint64_t>(micros, UINT32_MAX), std::memory_order_relaxed);
    times.last_nanos.store(sync.end_nanos, std::memory_order_relaxed);
    flush_bytes.Add(sync.flush_bytes);
  }

  Counter device;  // With the inode, it identifies the directory.
  Counter inode;
  Cell<DirectoryState> state;
  Counter changed_nanos;  // When the state was last set.
  SyncTimes presized;
  SyncTimes plain;
  Distribution<40, 0> flush_bytes;
  Counter activations;
  Counter zero_bytes;
  Counter lease_breaks;
  Counter fallbacks[kMaxReasons];
};

// A block as the API and the metrics give it. DirectoryStats is part of the
// ABI, and so cannot gain these fields.
struct FullStats : DirectoryStats {
  Histogram presized_sync_micros;
  Histogram plain_sync_micros;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_STATS_BLOCK_H_
