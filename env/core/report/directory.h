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
#include "env/core/report/note_queue.h"
#include "env/core/report/stats_block.h"
#include "prewal/options.h"

namespace prewal::core {

// What is reported of a database, across its WALs: its block of statistics, and
// the lines for its log. Thread-safe.
class Directory final : public Watched,
                        public std::enable_shared_from_this<Directory> {
 public:
  // The one object for the directory that `file_path` lies in.
  static std::shared_ptr<Directory> Containing(const std::string& file_path);

  // The statistics of each directory that a WAL was written in, ordered by
  // path. Of the closed ones, only the 1,024 most recent are remembered.
  static std::vector<FullStats> AllStats();

  // Empty if no WAL was written in `directory`.
  static std::optional<FullStats> StatsOf(const std::string& directory);

  explicit Directory(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  // The block may move, so the reference is not to be kept.
  StatsBlock& counters() const { return *block_; }

  // Makes sure that `prewal status` can read the block. Call it for each new
  // WAL, and when a forked child takes one over.
  void Publish();

  // Says that a database opens here, in a line that ends with `remark`. `sink`
  // is for DeliverNotesUnasked. If the files may be a mere copy of a database,
  // the statistics and the lines stay hidden until Reveal.
  void Open(const Options& options, const LogSink& sink,
            const char* file_system, bool may_be_a_copy,
            const char* remark = "");
  void Reveal() { is_hidden_ = false; }
  bool is_open() const { return LastReason() != Reason::kClosed; }
  bool was_opened() const { return opened_nanos_ != 0; }
  Reason ShownReason() const {
    return static_cast<Reason>(counters().state.load().reason);
  }

  // Says that the last WAL was closed. Unless `is_certain`, another may follow,
  // and the database still counts as open. If it is certain, this waits for a
  // line that is being written, since RocksDB closes its info log next.
  void Close(bool is_certain);

  // Counts a sync, without a lock or a system call. `is_repeated` says that the
  // WAL was synced before. A copy of a WAL never is, so the directory then
  // stops hiding its statistics and lines.
  void RecordSync(const SyncRecord& sync, bool is_repeated) {
    counters().AddSync(sync);
    if (is_repeated && is_hidden_) Reveal();
  }

  // Says why the newest WAL is plain, or with kNone that it is padded. Only a
  // change has an effect, or takes a lock.
  void Report(Reason reason, Errno cause = 0);

  // Adds a line, which waits until a thread that holds no lock delivers it.
  // Only a real database gives cause for a note, so this also stops hiding it.
  void Note(Severity severity, const std::string& text);

  // Writes the waiting lines to `sink`. It takes no lock if there are none.
  void DeliverNotes(const LogSink& sink);

  // The same for callers that the engine does not wait for, such as the
  // background. The lines go on waiting if the database is closed or gave Open
  // no sink.
  void DeliverNotesUnasked();

  // A child does not hear when a database that it has inherited closes.
  void ForgetSinkInChild() PREWAL_REQUIRES(table_mutex) { sink_ = nullptr; }

  // Gives a forked child its own copy of every block.
  static void ResetAllInChild() PREWAL_REQUIRES(table_mutex);

  // The background delivers a line that the limit has held back.
  dev_t device() const override { return kNoDevice; }
  bool NeedsWork() override;
  void Work() override;

 private:
  static void ForgetOldestClosed() PREWAL_REQUIRES(table_mutex);
  // The reason of the newest WAL, even if that is closed.
  Reason LastReason() const;
  void SetState(Reason reason, Errno cause = 0, Reason former = Reason::kClosed)
      PREWAL_REQUIRES(table_mutex);
  FullStats Stats() const PREWAL_REQUIRES(table_mutex);
  void WithdrawSink();

  const std::string path_;

  // The block lies in `private_block_` until Publish moves it to the board. It
  // moves, and its state changes, only under table_mutex.
  StatsBlock private_block_;
  std::atomic<StatsBlock*> block_{&private_block_};

  std::atomic<bool> is_hidden_{false};
  std::atomic<uint64_t> opened_nanos_{0};
  const char* file_system_ PREWAL_GUARDED_BY(table_mutex) = "";
  // Each delivery that is under way holds a reference.
  std::shared_ptr<LogSink> sink_ PREWAL_GUARDED_BY(table_mutex);
  NoteQueue notes_;  // Under table_mutex, except where its header says so.
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_DIRECTORY_H_
