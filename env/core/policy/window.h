#ifndef PREWAL_ENV_CORE_POLICY_WINDOW_H_
#define PREWAL_ENV_CORE_POLICY_WINDOW_H_

#include <cstdint>

#include "env/core/policy/policy.h"

namespace prewal::core {

// How far ahead of a writer, whose data reaches `end`, its file is prepared.
// Pure arithmetic.
class Window {
 public:
  Window(const Advice& advice, uint64_t end);

  // A size to give the file: whole blocks, the last of them to stay blank.
  uint64_t NewSizeBytes() const;

  // Where the zeros should reach, when they reach `zeros_end` now. Returns
  // `zeros_end` if that is enough.
  uint64_t NextZerosEnd(uint64_t zeros_end) const;

  // Where they reach as the padding begins. All writers wait for these.
  uint64_t FirstZerosEnd() const;

  // Of one write of zeros.
  uint64_t piece_bytes() const { return piece_bytes_; }

 private:
  uint64_t end_;
  uint64_t step_bytes_;  // Of one fill.
  uint64_t lead_bytes_;  // The least that the zeros stay ahead.
  uint64_t headroom_bytes_;
  uint64_t piece_bytes_;
};

// A smaller WAL gains less from a spare than it costs to hand one over.
constexpr uint64_t kMinSpareWalBytes = 256 * kKiB;

// How far a spare's zeros are to reach, if the last WAL had `wal_bytes`.
uint64_t SpareBytes(uint64_t wal_bytes, uint64_t flush_bytes);

// How many of them are written at a time.
uint64_t SparePieceBytes(uint64_t flush_bytes);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_WINDOW_H_
