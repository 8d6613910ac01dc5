#ifndef PREWAL_ENV_CORE_REPORT_DIRECTORY_H_
#define PREWAL_ENV_CORE_REPORT_DIRECTORY_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "env/core/os/io.h"
#include "env/core/policy/policy.h"
#include "env/core/policy/reason.h"
#include "env/core/report/log_sink.h"
#include "env/core/report/note_queue.h"
#include "prewal/options.h"
#include "prewal/stats.h"

namespace prewal::core {

// What outlives a single WAL: its database's workload, counters and lines for
// the info log. Thread-safe.
class Directory {
 public:
  // The one object for the directory that `file_path` lies in.
  static std::shared_ptr<Directory> Containing(const std::string& file_path);

  // Of each directory that a WAL was written in, ordered by path. Of those that
  // are closed, only the 1,024 most recent are remembered.
  static std::vector<DirectoryStats> AllStats();

  // Empty if no WAL was written in `directory`.
  static std::optional<DirectoryStats> StatsOf(const std::string& directory);

  explicit Directory(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  // A database opens here. If this may only be a copy of one, its counters and
  // lines stay hidden until a WAL is synced twice, as no copy is.
  void Open(const Options& options, const char* file_system,
            bool may_be_a_copy);
  bool is_open() const;

  // It has closed its last WAL. Unless `is_certain`, only the counters say so,
  // and only until the next decision or sync.
  void Close(bool is_certain);

  // Reports whether the newest WAL is pre-sized. Only a change has an effect.
  void Decide(Reason reason, Errno cause = 0);

  Advice RecordSync(const SyncRecord& sync, bool is_first_of_its_wal);
  Advice Advise() const;
  Advice Interrupt(Reason reason);

  void CountActivation() { ++activations_; }
  void CountLeaseBreak() { ++lease_breaks_; }
  void CountZeros(uint64_t bytes) { zero_bytes_ += bytes; }

  // Lines wait here until one of the engine's threads comes by with a sink.
  void Note(Severity severity, const std::string& text);
  void DeliverNotes(const LogSink& sink) {
    if (notes_.has_lines()) DeliverWaitingNotes(sink);
  }

 private:
  static void ForgetOldestClosed();
  DirectoryStats Stats() const;
  void DeliverWaitingNotes(const LogSink& sink);

  const std::string path_;
  std::atomic<uint64_t> activations_{0};
  std::atomic<uint64_t> lease_breaks_{0};
  std::atomic<uint64_t> zero_bytes_{0};

  // Guarded by table_mutex.
  Policy policy_;
  Reason reason_ = Reason::kClosed;
  bool seems_closed_ = false;
  bool is_hidden_ = false;
  DirectoryStats stats_;
  uint64_t opened_nanos_ = 0;
  NoteQueue notes_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_DIRECTORY_H_
