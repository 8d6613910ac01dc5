#include "env/core/report/directory.h"

#include <algorithm>
#include <map>

#include "env/core/os/kernel.h"
#include "env/core/os/process.h"
#include "env/core/policy/options.h"
#include "prewal/version.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxClosedDirectories = 1024;
constexpr size_t kMaxWaitingNotes = 64;

// Decisions are logged ten at once, then one every ten seconds.
constexpr uint64_t kDecisionBurst = 10;
constexpr uint64_t kDecisionIntervalNanos = 10 * kSecondNanos;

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
    if (directory->opened_nanos_ != 0) all.push_back(directory->Stats());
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
  stats.presizing = reason_ == Reason::kNone;
  stats.reason = Describe(reason_).name;
  stats.activations = activations_;
  stats.lease_breaks = lease_breaks_;
  stats.zero_bytes = zero_bytes_;
  return stats;
}

void Directory::Open(const Options& options, const char* file_system) {
  Note(Severity::kInfo, "version " PREWAL_VERSION " is on for " + path_ + " (" +
                            file_system + ") with " + FormatOptions(options));
  const std::lock_guard lock(table_mutex);
  policy_ = Policy(options.max_flush_bytes);
  reason_ = Reason::kClosed;
  stats_.file_system = file_system;
  opened_nanos_ = kernel().NowNanos();
  log_debt_nanos_ = 0;
}

bool Directory::is_open() const {
  const std::lock_guard lock(table_mutex);
  return reason_ != Reason::kClosed;
}

void Directory::Close() {
  const std::lock_guard lock(table_mutex);
  ReleaseDecision(log_debt_nanos_);
  // The database lives on in a WAL that is not ours.
  if (reason_ == Reason::kRecycled || reason_ == Reason::kForwarded ||
      reason_ == Reason::kMemoryFs) {
    return;
  }
  reason_ = Reason::kClosed;
}

void Directory::Decide(Reason reason, Errno cause) {
  const std::lock_guard lock(table_mutex);
  if (reason == reason_) return;
  reason_ = reason;

  Line line = {Severity::kInfo, "pre-sizing the WAL"};
  if (reason != Reason::kNone) {
    const ReasonText text = Describe(reason);
    ++stats_.fallbacks[text.name];
    line.text = std::string("appending plainly (") + text.name +
                "): " + text.explanation;
    if (cause != 0) line.text += ": " + ErrnoText(cause);
  }
  if (reason == Reason::kLeaseLost || reason == Reason::kIoError) {
    line.severity = Severity::kWarning;
  }
  if (held_decision_) ++skipped_decisions_;
  held_decision_ = std::move(line);
  // These warnings end pre-sizing for their WAL, so they cannot flood the log.
  ReleaseDecision(held_decision_->severity == Severity::kWarning
                      ? std::max(log_debt_nanos_, kernel().NowNanos())
                      : kernel().NowNanos());
}

void Directory::ReleaseDecision(uint64_t now_nanos) {
  if (!held_decision_ ||
      log_debt_nanos_ >
          now_nanos + (kDecisionBurst - 1) * kDecisionIntervalNanos) {
    return;
  }
  log_debt_nanos_ =
      std::max(log_debt_nanos_, now_nanos) + kDecisionIntervalNanos;
  if (skipped_decisions_ > 0) {
    held_decision_->text += " (" + std::to_string(skipped_decisions_) +
                            " earlier changes not logged)";
  }
  Enqueue(std::move(*held_decision_));
  held_decision_.reset();
  skipped_decisions_ = 0;
}

Advice Directory::RecordSync(const SyncRecord& sync) {
  const std::lock_guard lock(table_mutex);
  ++(sync.presized ? stats_.presized_syncs : stats_.plain_syncs);
  AddSample((sync.end_nanos - sync.start_nanos) / kMicrosecondNanos,
            &stats_.sync_micros);
  AddSample(sync.flush_bytes, &stats_.flush_bytes);
  ReleaseDecision(sync.end_nanos);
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
  Enqueue({severity, text});
}

void Directory::Enqueue(Line line) {
  if (notes_.size() == kMaxWaitingNotes) notes_.erase(notes_.begin());
  notes_.push_back(std::move(line));
  has_notes_ = true;
}

void Directory::DeliverWaitingNotes(const LogSink& sink) {
  std::vector<Line> lines;
  {
    const std::lock_guard lock(table_mutex);
    lines.swap(notes_);
    has_notes_ = false;
  }
  if (!sink) return;
  for (const Line& line : lines) sink(line.severity, "prewal: " + line.text);
}

}  // namespace prewal::core
