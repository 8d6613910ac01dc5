#ifndef PREWAL_ENV_CORE_REPORT_NOTE_QUEUE_H_
#define PREWAL_ENV_CORE_REPORT_NOTE_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "env/core/os/units.h"
#include "env/core/report/log_sink.h"

namespace prewal::core {

struct NoteLine {
  Severity severity;
  std::string text;
};

// Lines on their way to a log. Decisions, which say that pre-sizing began or
// ended, are limited: ten pass at once, and then one every ten seconds. Of
// those over the limit, the latest is held back and the others are dropped.
// Only the const methods are thread-safe.
class NoteQueue {
 public:
  // Adds a line that is not limited. Only the last 64 lines wait.
  void Add(NoteLine line);

  // A warning is never held back: it ends pre-sizing for its WAL, so it cannot
  // flood the log.
  void AddDecision(NoteLine line, uint64_t now_nanos);

  // These let the held decision pass.
  void ReleaseIfDue(uint64_t now_nanos);
  void ReleaseNow() { ReleaseIfDue(recovered_nanos_); }

  // When the held decision is due.
  uint64_t release_nanos() const { return release_nanos_; }
  bool holds_decision() const { return release_nanos_ != kNever; }

  void ResetLimit() { recovered_nanos_ = 0; }

  bool has_lines() const { return has_lines_.load(std::memory_order_relaxed); }
  std::vector<NoteLine> TakeAll();

 private:
  std::vector<NoteLine> lines_;
  std::atomic<bool> has_lines_{false};
  std::atomic<uint64_t> release_nanos_{kNever};
  std::optional<NoteLine> held_decision_;
  uint64_t skipped_decisions_ = 0;
  uint64_t recovered_nanos_ = 0;  // When ten decisions may pass again.
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_NOTE_QUEUE_H_
