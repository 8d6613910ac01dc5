#ifndef PREWAL_ENV_CORE_REPORT_DIRECTORY_H_
#define PREWAL_ENV_CORE_REPORT_DIRECTORY_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "env/core/os/background.h"
#include "env/core/os/io.h"
#include "env/core/os/process.h"
#include "env/core/policy/policy.h"
#include "env/core/report/counters.h"
#include "env/core/report/note_queue.h"
#include "prewal/options.h"

namespace prewal::core {

// What is reported of a database, across its WALs: counters, and lines for the
// info log. It decides nothing. Thread-safe; a sync takes no lock here.
class Directory final : public Watched,
                        public std::enable_shared_from_this<Directory> {
 public:
  // The one object for the directory that `file_path` lies in.
  static std::shared_ptr<Directory> Containing(const std::string& file_path);

  // Of each directory that a WAL was written in, ordered by path. Of those that
  // are closed, only the 1,024 most recent are remembered.
  static std::vector<FullStats> AllStats();

  // Empty if no WAL was written in `directory`.
  static std::optional<FullStats> StatsOf(const std::string& directory);

  explicit Directory(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  Counters& counters() { return counters_; }

  // For each new WAL: makes sure that `prewal status` finds this directory.
  void Publish();

  // A database opens here. `sink` is for DeliverNotesUnasked. If this
  // may only be a copy of one, its counters and lines stay hidden until Reveal:
  // no copy of a WAL is synced twice. `remark` ends the first line.
  void Open(const Options& options, const LogSink& sink,
            const char* file_system, bool may_be_a_copy,
            const char* remark = "");
  void Reveal() { is_hidden_ = false; }
  bool is_open() const { return reason_ != Reason::kClosed; }
  bool was_opened() const;  // Ever.
  Reason ShownReason() const;

  // It has closed its last WAL. Unless `is_certain`, only the counters say so,
  // and only until the next report. If it is certain, this waits for a line
  // that is being written: RocksDB closes its info log next, and would then
  // crash.
  void Close(bool is_certain);

  // Says whether the newest WAL is pre-sized. Only a change has an effect.
  void Report(Reason reason, Errno cause = 0);

  // Lines wait here until a thread that holds no lock comes by with a sink.
  // Only a database gives cause for a note, so one also reveals.
  void Note(Severity severity, const std::string& text);
  void DeliverNotes(const LogSink& sink);

  // For callers that the engine does not wait for, such as the background. The
  // lines go on waiting if the database is closed or has given no sink.
  void DeliverNotesUnasked();

  // A child does not hear when a database that it has inherited closes.
  void ForgetSinkInChild() PREWAL_REQUIRES(table_mutex) { sink_ = nullptr; }

  // Lets a line pass that the limit has held back, if its time has come.
  void ReleaseNotes(uint64_t now_nanos);

  // The background delivers what no sync follows.
  dev_t device() const override { return 0; }
  bool NeedsWork() override;
  void Work() override;

 private:
  static void ForgetOldestClosed() PREWAL_REQUIRES(table_mutex);
  FullStats Stats() const PREWAL_REQUIRES(table_mutex);
  void WithdrawSink();
  std::string Explanation() const PREWAL_REQUIRES(table_mutex);
  void Show() PREWAL_REQUIRES(table_mutex);

  const std::string path_;
  Counters counters_;
  std::atomic<Reason> reason_{Reason::kClosed};  // The last that was reported.
  std::atomic<bool> is_between_wals_{false};
  std::atomic<bool> is_hidden_{false};
  std::atomic<bool> is_published_{false};
  Errno cause_ PREWAL_GUARDED_BY(table_mutex) = 0;  // Of reason_.
  // Each delivery that is under way holds a reference.
  std::shared_ptr<LogSink> sink_ PREWAL_GUARDED_BY(table_mutex);
  const char* file_system_ PREWAL_GUARDED_BY(table_mutex) = "";
  uint64_t opened_nanos_ PREWAL_GUARDED_BY(table_mutex) = 0;
  NoteQueue notes_;  // Under table_mutex, except where its header says so.
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_DIRECTORY_H_
