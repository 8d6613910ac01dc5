#ifndef PREWAL_ENV_CORE_REPORT_NOTE_QUEUE_H_
#define PREWAL_ENV_CORE_REPORT_NOTE_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "env/core/report/log_sink.h"

namespace prewal::core {

struct NoteLine {
  Severity severity;
  std::string text;
};

// Lines on their way to an info log. Decisions pass ten at once, then one every
// ten seconds; of those over that limit, the latest is held back. Makes no
// system calls. Only has_lines() and release_nanos() are thread-safe.
class NoteQueue {
 public:
  // Only the last 64 wait.
  void Add(NoteLine line);

  // A warning is never held back: it ends pre-sizing for its WAL, so it cannot
  // flood the log.
  void AddDecision(NoteLine line, uint64_t now_nanos);

  // Lets the held decision pass if its time has come, or whatever the time.
  void ReleaseIfDue(uint64_t now_nanos);
  void Release() { ReleaseIfDue(debt_nanos_); }

  uint64_t release_nanos() const { return release_nanos_; }

  void ResetLimit() { debt_nanos_ = 0; }

  bool has_lines() const { return has_lines_.load(std::memory_order_relaxed); }
  std::vector<NoteLine> TakeAll();

 private:
  std::vector<NoteLine> lines_;
  std::atomic<bool> has_lines_{false};
  std::atomic<uint64_t> release_nanos_{UINT64_MAX};  // Of the held decision.
  std::optional<NoteLine> held_decision_;
  uint64_t skipped_decisions_ = 0;
  uint64_t debt_nanos_ = 0;  // When the limit is fully recovered.
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_NOTE_QUEUE_H_
