#ifndef PREWAL_ENV_CORE_POLICY_VISITS_H_
#define PREWAL_ENV_CORE_POLICY_VISITS_H_

#include <atomic>
#include <cstdint>

#include "env/core/os/units.h"

namespace prewal::core {

// A reader that has opened nothing for this long is probably done.
constexpr uint64_t kLeftAloneNanos = 500 * kMillisecondNanos;

// Follows how often other programs come to read one database. Each visit to a
// padded WAL costs a copy of it, so frequent ones must keep it plain.
// Thread-safe.
class Visits {
 public:
  // Someone has opened a WAL of this size, or is about to.
  void Record(uint64_t now_nanos, uint64_t wal_bytes);

  void CountSync() { ++syncs_since_last_; }

  // Whether readers have stayed away for long enough to pad again.
  bool AllowPadding(uint64_t now_nanos) const;

  uint64_t last_nanos() const { return last_nanos_; }  // 0 for never.

 private:
  std::atomic<uint64_t> last_nanos_{0};
  std::atomic<uint64_t> syncs_since_last_{0};

  // How long the present gap has to be.
  std::atomic<uint64_t> hold_nanos_{0};
  std::atomic<uint64_t> hold_syncs_{0};
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_VISITS_H_
