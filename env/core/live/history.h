#ifndef PREWAL_ENV_CORE_LIVE_HISTORY_H_
#define PREWAL_ENV_CORE_LIVE_HISTORY_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "env/core/live/spare.h"
#include "env/core/policy/policy.h"
#include "env/core/policy/visits.h"

namespace prewal::core {

// What follows a database from one WAL to the next.
struct History {
  // What a WAL leaves to the next.
  struct Handover {
    uint64_t wal_bytes = 0;  // 0 unless it was filled quickly and undisturbed.
    std::shared_ptr<Spare> spare;
  };

  explicit History(uint64_t max_flush_bytes) : policy(max_flush_bytes) {}

  std::optional<Handover> TakeHandover() {
    const MutexLock lock(&table_mutex);
    return std::exchange(handover, std::nullopt);
  }

  Policy policy;
  Visits visits;
  std::atomic<int64_t> proven_uid{-1};  // Who has shown that a move works.

  // Whether a new WAL may record the last one's size, as RocksDB's
  // track_and_verify_wals does. It is true until one has begun with data.
  std::atomic<bool> may_record_sizes{true};

  // From the end of one WAL until the first record of the next.
  std::optional<Handover> handover PREWAL_GUARDED_BY(table_mutex);
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_HISTORY_H_
