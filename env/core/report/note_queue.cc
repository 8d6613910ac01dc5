#include "env/core/report/note_queue.h"

#include <algorithm>
#include <utility>

namespace prewal::core {
namespace {

constexpr size_t kMaxWaitingLines = 64;
constexpr uint64_t kDecisionBurst = 10;
constexpr uint64_t kDecisionIntervalNanos = 10 * kSecondNanos;

}  // namespace

void NoteQueue::Add(NoteLine line) {
  if (lines_.size() == kMaxWaitingLines) lines_.erase(lines_.begin());
  lines_.push_back(std::move(line));
  has_lines_.store(true, std::memory_order_relaxed);
}

void NoteQueue::AddDecision(NoteLine line, uint64_t now_nanos) {
  if (line.severity == Severity::kWarning) {
    now_nanos = std::max(recovered_nanos_, now_nanos);
  }
  if (held_decision_) ++skipped_decisions_;
  held_decision_ = std::move(line);
  ReleaseIfDue(now_nanos);
}

void NoteQueue::ReleaseIfDue(uint64_t now_nanos) {
  constexpr uint64_t kBurstNanos =
      (kDecisionBurst - 1) * kDecisionIntervalNanos;
  if (!held_decision_) return;
  release_nanos_ = recovered_nanos_ - std::min(recovered_nanos_, kBurstNanos);
  if (now_nanos < release_nanos_) return;
  release_nanos_ = kNever;
  recovered_nanos_ =
      std::max(recovered_nanos_, now_nanos) + kDecisionIntervalNanos;
  if (skipped_decisions_ > 0) {
    held_decision_->text += " (" + std::to_string(skipped_decisions_) +
                            " earlier changes not logged)";
  }
  Add(std::move(*held_decision_));
  held_decision_.reset();
  skipped_decisions_ = 0;
}

std::vector<NoteLine> NoteQueue::TakeAll() {
  has_lines_.store(false, std::memory_order_relaxed);
  return std::exchange(lines_, {});
}

}  // namespace prewal::core
