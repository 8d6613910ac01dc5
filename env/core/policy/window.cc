#include "env/core/policy/window.h"

#include <algorithm>

#include "env/core/format/log_format.h"

namespace prewal::core {
namespace {

// Keeps a quiet database's padding under 256 KiB.
constexpr uint64_t kMinStepBytes = 64 * kKiB;

constexpr uint64_t kMaxHeadroomBytes = 8 * kMiB;

// The commit that meets a fill queues behind its zeros at the disk, and it or
// the next one pays a journal commit. Larger steps give more commits a second,
// but a p99 that is worse than stock's.
uint64_t MaxStepBytes(uint64_t flush_bytes) {
  // Well under 1% of the commits are such.
  if (flush_bytes <= kSmallCommitBytes) return kMiB;
  // More are, so they must be about as quick as stock's.
  if (flush_bytes <= 96 * kKiB) return 128 * kKiB;
  // With less, all would be.
  return 256 * kKiB;
}

uint64_t StepBytes(const Advice& advice) {
  const bool is_busy = advice.recent_bytes >= 8 * kMinStepBytes;
  return is_busy ? MaxStepBytes(advice.flush_bytes) : kMinStepBytes;
}

}  // namespace

Window::Window(const Advice& advice, uint64_t end)
    : end_(end),
      step_bytes_(StepBytes(advice)),
      // Zeros that are overwritten before they reach the disk gain nothing.
      lead_bytes_(std::max(
          step_bytes_, std::min({4 * advice.flush_bytes,
                                 advice.recent_bytes / 8, kMaxUnsyncedBytes}))),
      headroom_bytes_(3 * lead_bytes_),
      // A commit is charged with every piece that it touches. But pieces of
      // under 16 KiB cost a larger commit up to a tenth of its speed.
      piece_bytes_(advice.flush_bytes <= kSmallCommitBytes ? 4 * kKiB
                                                           : 16 * kKiB) {
  if (step_bytes_ > kMinStepBytes) {
    headroom_bytes_ = std::max(
        headroom_bytes_, std::min(advice.recent_bytes, kMaxHeadroomBytes));
  }
}

uint64_t Window::NewSizeBytes() const {
  return RoundUp(end_ + headroom_bytes_, kBlockBytes) + kBlockBytes;
}

uint64_t Window::FirstZerosEnd() const {
  return RoundUp(end_ + kMinStepBytes, kBlockBytes);
}

uint64_t Window::NextZerosEnd(uint64_t zeros_end) const {
  const uint64_t wanted_end = end_ + lead_bytes_;
  return zeros_end >= wanted_end ? zeros_end : RoundUp(wanted_end, step_bytes_);
}

// WALs differ by a commit or two, and by what a memtable happens to hold.
uint64_t SpareBytes(uint64_t wal_bytes, uint64_t flush_bytes) {
  return RoundUp(wal_bytes + wal_bytes / 64 + flush_bytes + kBlockBytes,
                 kMinStepBytes);
}

uint64_t SparePieceBytes(uint64_t flush_bytes) {
  return MaxStepBytes(flush_bytes);
}

}  // namespace prewal::core
