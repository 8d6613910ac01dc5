#include "env/core/report/directory.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "env/core/os/kernel.h"
#include "env/core/policy/options.h"
#include "prewal/version.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxClosedDirectories = 1024;

// So that a signal handler that closes the database does not wait for itself.
thread_local const Directory* own_delivery = nullptr;

using DirectoryTable = std::map<std::string, std::shared_ptr<Directory>>;

DirectoryTable& Table() PREWAL_REQUIRES(table_mutex) {
  static auto* const table = new DirectoryTable;
  return *table;
}

Histogram Merged(Histogram total, const Histogram& more) {
  total.count += more.count;
  total.sum += more.sum;
  total.buckets.resize(std::max(total.buckets.size(), more.buckets.size()));
  for (size_t i = 0; i < more.buckets.size(); ++i) {
    total.buckets[i] += more.buckets[i];
  }
  return total;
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

std::vector<FullStats> Directory::AllStats() {
  std::vector<FullStats> all;
  const MutexLock lock(&table_mutex);
  for (const auto& [path, directory] : Table()) {
    if (directory->opened_nanos_ != 0 && !directory->is_hidden_) {
      all.push_back(directory->Stats());
    }
  }
  return all;
}

std::optional<FullStats> Directory::StatsOf(const std::string& directory) {
  const std::string path = Resolved(directory);
  const MutexLock lock(&table_mutex);
  const auto found = Table().find(path);
  if (found == Table().end() || found->second->opened_nanos_ == 0) {
    return std::nullopt;
  }
  return found->second->Stats();
}

Reason Directory::ShownReason() const {
  return is_between_wals_ ? Reason::kClosed : reason_.load();
}

std::string Directory::Explanation() const {
  const std::string text = Describe(ShownReason()).explanation;
  return cause_ == 0 || ShownReason() == Reason::kClosed
             ? text
             : text + ": " + ErrnoText(cause_);
}

FullStats Directory::Stats() const {
  const Reason reason = ShownReason();
  const Histogram presized = counters_.presized_sync_micros.Read();
  const Histogram plain = counters_.plain_sync_micros.Read();
  FullStats stats = {{path_,
                      file_system_,
                      reason == Reason::kNone,
                      Describe(reason).name,
                      presized.count,
                      plain.count,
                      Merged(presized, plain),
                      counters_.flush_bytes.Read(),
                      counters_.activations,
                      counters_.zero_bytes,
                      counters_.lease_breaks,
                      {}},
                     presized,
                     plain};
  for (int i = 1; i < kReasonCount; ++i) {
    if (const uint64_t count = counters_.fallbacks[i]) {
      stats.fallbacks[Describe(static_cast<Reason>(i)).name] = count;
    }
  }
  return stats;
}

void Directory::Publish() {
  is_published_ = true;
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) return;
  const MutexLock lock(&table_mutex);
  counters_.board_entry.Attach(IdOf(status));
  Show();
}

void Directory::Show() {
  counters_.board_entry.Show(Describe(ShownReason()).name, Explanation());
}

void Directory::Open(const Options& options, const LogSink& sink,
                     const char* file_system, bool may_be_a_copy,
                     const char* remark) {
  const MutexLock lock(&table_mutex);
  notes_.Add({Severity::kInfo, "version " PREWAL_VERSION " is on for " + path_ +
                                   " (" + file_system + ") with " +
                                   FormatOptions(options) + remark});
  reason_ = Reason::kClosed;
  is_hidden_ = may_be_a_copy;
  sink_ = sink ? std::make_shared<LogSink>(sink) : nullptr;
  file_system_ = file_system;
  opened_nanos_ = kernel().NowNanos();
  notes_.ResetLimit();
}

bool Directory::was_opened() const {
  const MutexLock lock(&table_mutex);
  return opened_nanos_ != 0;
}

void Directory::WithdrawSink() {
  table_mutex.Lock();
  const std::shared_ptr<LogSink> sink = std::move(sink_);
  table_mutex.Unlock();
  while (sink.use_count() > (own_delivery == this ? 2 : 1)) usleep(100);
}

void Directory::Close(bool is_certain) {
  if (is_certain) WithdrawSink();
  if (is_certain || notes_.release_nanos() == kNever) {
    Background::Get().Unwatch(shared_from_this());
  }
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
  Show();
}

void Directory::Report(Reason reason, Errno cause) {
  if (reason == reason_ && !is_between_wals_) return;
  if (!is_published_) Publish();
  {
    const MutexLock lock(&table_mutex);
    is_between_wals_ = false;
    cause_ = cause;
    const bool is_change = reason_.exchange(reason) != reason;
    Show();
    if (!is_change) return;
    NoteLine line = {Severity::kInfo, "pre-sizing the WAL in " + path_};
    if (reason != Reason::kNone) {
      ++counters_.fallbacks[static_cast<int>(reason)];
      line.text = std::string("not pre-sizing (") + Describe(reason).name +
                  ") in " + path_ + ": " + Explanation();
    }
    if (reason == Reason::kIoError) {
      line.severity = Severity::kWarning;
    }
    notes_.AddDecision(std::move(line), kernel().NowNanos());
  }
  if (notes_.release_nanos() != kNever) {
    Background::Get().Watch(shared_from_this());
  }
}

void Directory::Note(Severity severity, const std::string& text) {
  const MutexLock lock(&table_mutex);
  Reveal();
  notes_.Add({severity, text});
}

void Directory::ReleaseNotes(uint64_t now_nanos) {
  if (now_nanos < notes_.release_nanos()) return;
  const MutexLock lock(&table_mutex);
  notes_.ReleaseIfDue(now_nanos);
}

bool Directory::NeedsWork() {
  const uint64_t release_nanos = notes_.release_nanos();
  return notes_.has_lines() || release_nanos == kNever ||
         kernel().NowNanos() >= release_nanos;
}

void Directory::Work() {
  // First, so that a line that is held back meanwhile is not missed.
  Background::Get().Unwatch(shared_from_this());
  ReleaseNotes(kernel().NowNanos());
  DeliverNotesUnasked();
  if (notes_.release_nanos() != kNever) {
    Background::Get().Watch(shared_from_this());
  }
}

void Directory::DeliverNotesUnasked() {
  if (!notes_.has_lines()) return;
  const Directory* const outer_delivery = std::exchange(own_delivery, this);
  Survive([&] {
    table_mutex.Lock();
    const std::shared_ptr<LogSink> sink = sink_;
    table_mutex.Unlock();
    if (sink) DeliverNotes(*sink);
  });
  own_delivery = outer_delivery;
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
