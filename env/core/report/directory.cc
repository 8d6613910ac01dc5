#include "env/core/report/directory.h"

#include <map>
#include <utility>

#include "env/core/os/kernel.h"
#include "env/core/os/process.h"
#include "env/core/policy/options.h"
#include "prewal/version.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxClosedDirectories = 1024;

using DirectoryTable = std::map<std::string, std::shared_ptr<Directory>>;

DirectoryTable& Table() {
  static auto* const table = new DirectoryTable;
  return *table;
}

void AddSample(uint64_t value, Histogram* histogram) {
  const size_t bucket = value <= 1 ? 0 : 64 - __builtin_clzll(value - 1);
  if (bucket >= histogram->buckets.size()) {
    histogram->buckets.resize(bucket + 1);
  }
  ++histogram->buckets[bucket];
  ++histogram->count;
  histogram->sum += value;
}

}  // namespace

std::shared_ptr<Directory> Directory::Containing(const std::string& file_path) {
  const std::string path = Resolved(ParentOf(file_path));
  const std::lock_guard lock(table_mutex);
  const auto found = Table().find(path);
  if (found != Table().end()) return found->second;
  ForgetOldestClosed();
  return Table().emplace(path, std::make_shared<Directory>(path)).first->second;
}

void Directory::ForgetOldestClosed() {
  if (Table().size() <= kMaxClosedDirectories) return;
  size_t closed = 0;
  const Directory* oldest = nullptr;
  for (const auto& [path, directory] : Table()) {
    if (directory.use_count() > 1) continue;
    ++closed;
    if (oldest == nullptr || directory->opened_nanos_ < oldest->opened_nanos_) {
      oldest = directory.get();
    }
  }
  if (closed > kMaxClosedDirectories)
    Table().erase(Table().find(oldest->path_));
}

std::vector<DirectoryStats> Directory::AllStats() {
  std::vector<DirectoryStats> all;
  const std::lock_guard lock(table_mutex);
  for (const auto& [path, directory] : Table()) {
    if (directory->opened_nanos_ != 0 && !directory->is_hidden_) {
      all.push_back(directory->Stats());
    }
  }
  return all;
}

std::optional<DirectoryStats> Directory::StatsOf(const std::string& directory) {
  const std::string path = Resolved(directory);
  const std::lock_guard lock(table_mutex);
  const auto found = Table().find(path);
  if (found == Table().end() || found->second->opened_nanos_ == 0) {
    return std::nullopt;
  }
  return found->second->Stats();
}

DirectoryStats Directory::Stats() const {
  DirectoryStats stats = stats_;
  stats.directory = path_;
  const Reason reason = seems_closed_ ? Reason::kClosed : reason_;
  stats.presizing = reason == Reason::kNone;
  stats.reason = Describe(reason).name;
  stats.activations = activations_;
  stats.lease_breaks = lease_breaks_;
  stats.zero_bytes = zero_bytes_;
  return stats;
}

void Directory::Open(const Options& options, const char* file_system,
                     bool may_be_a_copy) {
  Note(Severity::kInfo, "version " PREWAL_VERSION " is on for " + path_ + " (" +
                            file_system + ") with " + FormatOptions(options));
  const std::lock_guard lock(table_mutex);
  policy_ = Policy(options.max_flush_bytes);
  reason_ = Reason::kClosed;
  is_hidden_ = may_be_a_copy;
  stats_.file_system = file_system;
  opened_nanos_ = kernel().NowNanos();
  notes_.ResetLimit();
}

bool Directory::is_open() const {
  const std::lock_guard lock(table_mutex);
  return reason_ != Reason::kClosed;
}

void Directory::Close(bool is_certain) {
  const std::lock_guard lock(table_mutex);
  if (is_certain) notes_.Release();
  // The database lives on in a WAL that is not ours.
  if (reason_ == Reason::kRecycled || reason_ == Reason::kForwarded ||
      reason_ == Reason::kMemoryFs ||
      (reason_ == Reason::kSealed && !is_certain)) {
    return;
  }
  seems_closed_ = true;
  if (is_certain) reason_ = Reason::kClosed;
}

void Directory::Decide(Reason reason, Errno cause) {
  const std::lock_guard lock(table_mutex);
  seems_closed_ = false;
  if (reason == reason_) return;
  reason_ = reason;

  NoteLine line = {Severity::kInfo, "pre-sizing the WAL in " + path_};
  if (reason != Reason::kNone) {
    const ReasonText text = Describe(reason);
    ++stats_.fallbacks[text.name];
    line.text = std::string("appending plainly (") + text.name + ") in " +
                path_ + ": " + text.explanation;
    if (cause != 0) line.text += ": " + ErrnoText(cause);
  }
  if (reason == Reason::kLeaseLost || reason == Reason::kIoError) {
    line.severity = Severity::kWarning;
  }
  notes_.AddDecision(std::move(line), kernel().NowNanos());
}

Advice Directory::RecordSync(const SyncRecord& sync, bool is_first_of_its_wal) {
  const std::lock_guard lock(table_mutex);
  ++(sync.presized ? stats_.presized_syncs : stats_.plain_syncs);
  AddSample((sync.end_nanos - sync.start_nanos) / kMicrosecondNanos,
            &stats_.sync_micros);
  AddSample(sync.flush_bytes, &stats_.flush_bytes);
  notes_.ReleaseIfDue(sync.end_nanos);
  seems_closed_ = false;
  if (!is_first_of_its_wal) is_hidden_ = false;
  policy_.RecordSync(sync);
  return policy_.Advise(sync.end_nanos);
}

Advice Directory::Advise() const {
  const std::lock_guard lock(table_mutex);
  return policy_.Advise(kernel().NowNanos());
}

Advice Directory::Interrupt(Reason reason) {
  const std::lock_guard lock(table_mutex);
  policy_.Interrupt(reason);
  return policy_.Advise(kernel().NowNanos());
}

void Directory::Note(Severity severity, const std::string& text) {
  const std::lock_guard lock(table_mutex);
  notes_.Add({severity, text});
}

void Directory::DeliverWaitingNotes(const LogSink& sink) {
  std::unique_lock lock(table_mutex);
  if (is_hidden_) return;
  const std::vector<NoteLine> lines = notes_.TakeAll();
  lock.unlock();
  if (!sink) return;
  for (const NoteLine& line : lines) {
    sink(line.severity, "prewal: " + line.text);
  }
}

}  // namespace prewal::core
