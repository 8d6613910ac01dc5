#include "env/core/report/directory.h"

#include <map>
#include <utility>

#include "env/core/os/kernel.h"
#include "env/core/policy/options.h"
#include "prewal/version.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxClosedDirectories = 1024;

using DirectoryTable = std::map<std::string, std::shared_ptr<Directory>>;

DirectoryTable& Table() PREWAL_REQUIRES(table_mutex) {
  static auto* const table = new DirectoryTable;
  return *table;
}

}  // namespace

std::shared_ptr<Directory> Directory::Containing(const std::string& file_path) {
  const std::string path = Resolved(ParentOf(file_path));
  const MutexLock lock(&table_mutex);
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
  const MutexLock lock(&table_mutex);
  for (const auto& [path, directory] : Table()) {
    if (directory->opened_nanos_ != 0 && !directory->is_hidden_) {
      all.push_back(directory->Stats());
    }
  }
  return all;
}

std::optional<DirectoryStats> Directory::StatsOf(const std::string& directory) {
  const std::string path = Resolved(directory);
  const MutexLock lock(&table_mutex);
  const auto found = Table().find(path);
  if (found == Table().end() || found->second->opened_nanos_ == 0) {
    return std::nullopt;
  }
  return found->second->Stats();
}

DirectoryStats Directory::Stats() const {
  const Reason reason = is_between_wals_ ? Reason::kClosed : reason_.load();
  DirectoryStats stats = {path_,
                          file_system_,
                          reason == Reason::kNone,
                          Describe(reason).name,
                          counters_.presized_syncs,
                          counters_.plain_syncs,
                          counters_.sync_micros.Read(),
                          counters_.flush_bytes.Read(),
                          counters_.activations,
                          counters_.zero_bytes,
                          counters_.lease_breaks,
                          {}};
  for (int i = 1; i < kReasonCount; ++i) {
    if (const uint64_t count = counters_.fallbacks[i]) {
      stats.fallbacks[Describe(static_cast<Reason>(i)).name] = count;
    }
  }
  return stats;
}

void Directory::Open(const Options& options, const char* file_system,
                     bool may_be_a_copy) {
  Note(Severity::kInfo, "version " PREWAL_VERSION " is on for " + path_ + " (" +
                            file_system + ") with " + FormatOptions(options));
  const MutexLock lock(&table_mutex);
  reason_ = Reason::kClosed;
  is_hidden_ = may_be_a_copy;
  file_system_ = file_system;
  opened_nanos_ = kernel().NowNanos();
  notes_.ResetLimit();
}

void Directory::Close(bool is_certain) {
  const MutexLock lock(&table_mutex);
  if (is_certain) notes_.Release();
  // The database lives on in a WAL that is not ours.
  if (reason_ == Reason::kRecycled || reason_ == Reason::kForwarded ||
      reason_ == Reason::kMemoryFs ||
      (reason_ == Reason::kSealed && !is_certain)) {
    return;
  }
  is_between_wals_ = true;
  if (is_certain) reason_ = Reason::kClosed;
}

void Directory::Report(Reason reason, Errno cause) {
  if (is_between_wals_) is_between_wals_ = false;
  if (reason == reason_) return;
  const MutexLock lock(&table_mutex);
  reason_ = reason;
  NoteLine line = {Severity::kInfo, "pre-sizing the WAL in " + path_};
  if (reason != Reason::kNone) {
    const ReasonInfo info = Describe(reason);
    ++counters_.fallbacks[static_cast<int>(reason)];
    line.text = std::string("appending plainly (") + info.name + ") in " +
                path_ + ": " + info.explanation;
    if (cause != 0) line.text += ": " + ErrnoText(cause);
  }
  if (reason == Reason::kLeaseLost || reason == Reason::kIoError) {
    line.severity = Severity::kWarning;
  }
  notes_.AddDecision(std::move(line), kernel().NowNanos());
}

void Directory::ReportTurnedAway(const std::string& wal_name) {
  ++counters_.openers_turned_away;
  const MutexLock lock(&table_mutex);
  if (kernel().NowNanos() < next_warning_nanos_) return;
  next_warning_nanos_ = kernel().NowNanos() + 10 * kSecondNanos;
  notes_.Add({Severity::kWarning,
              "a program was turned away from " + path_ + "/" + wal_name +
                  " because it would not wait (O_NONBLOCK). If it was a "
                  "backup, such as tar or borg, that backup lacks the WAL and "
                  "the newest writes. Start `prewal guard`, or run the backup "
                  "under `prewal pause DIR -- COMMAND`"});
}

void Directory::Note(Severity severity, const std::string& text) {
  const MutexLock lock(&table_mutex);
  notes_.Add({severity, text});
}

void Directory::ReleaseNotes(uint64_t now_nanos) {
  if (now_nanos < notes_.release_nanos()) return;
  const MutexLock lock(&table_mutex);
  notes_.ReleaseIfDue(now_nanos);
}

void Directory::DeliverNotes(const LogSink& sink) {
  if (!notes_.has_lines() || is_hidden_) return;
  table_mutex.Lock();
  const std::vector<NoteLine> lines = notes_.TakeAll();
  table_mutex.Unlock();
  for (const NoteLine& line : lines) {
    if (sink) sink(line.severity, "prewal: " + line.text);
  }
}

}  // namespace prewal::core
