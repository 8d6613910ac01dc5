#include "env/core/policy/window.h"

#include <algorithm>

#include "env/core/format/log_format.h"

namespace prewal::core {
namespace {

// Keeps a quiet database's padding under 256 KiB.
constexpr uint64_t kMinStepBytes = 64 * kKiB;

constexpr uint64_t kMaxHeadroomBytes = 8 * kMiB;

// The commit that meets a fill of the live file waits for its zeros and for a
// journal commit. Well under 1% of small commits meet one of this size.
constexpr uint64_t kSmallCommitStepBytes = kMiB;

// The shortest steps will do for longer if few commits meet them.
bool IsBusy(const Advice& advice) {
  return advice.recent_bytes >=
         (advice.flush_bytes > kKiB ? 2 : 8) * kMinStepBytes;
}

uint64_t StepBytes(const Advice& advice) {
  if (!IsBusy(advice)) return kMinStepBytes;
  return advice.has_small_commits() ? kSmallCommitStepBytes
                                    : SparePieceBytes(advice.flush_bytes);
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
      piece_bytes_(advice.has_small_commits() ? 4 * kKiB : 16 * kKiB) {
  if (IsBusy(advice)) {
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

// A commit that meets a piece queues behind it at the disk. Where more than 1%
// do, they must still be as quick as stock's.
uint64_t SparePieceBytes(uint64_t flush_bytes) {
  if (flush_bytes <= kSmallCommitBytes) return kSmallCommitStepBytes;
  if (flush_bytes <= 10 * kKiB) return kMinStepBytes;
  return flush_bytes <= 96 * kKiB ? 128 * kKiB : 256 * kKiB;
}

}  // namespace prewal::core
