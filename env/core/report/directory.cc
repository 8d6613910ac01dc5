#include "env/core/report/directory.h"

#include <unistd.h>

#include <map>
#include <utility>

#include "env/core/os/kernel.h"
#include "env/core/os/paths.h"
#include "env/core/policy/options.h"
#include "env/core/report/board.h"
#include "prewal/version.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxClosedDirectories = 1024;

// The directory whose lines this thread is writing. A signal handler that
// closes the database must not wait for the delivery that it has interrupted.
thread_local const Directory* own_delivery = nullptr;

using DirectoryTable = std::map<std::string, std::shared_ptr<Directory>>;

// By resolved path.
DirectoryTable& Directories() PREWAL_REQUIRES(table_mutex) {
  static auto* const table = new DirectoryTable;
  return *table;
}

// The directory that has a WAL open and whose resolved path is `path`, or null.
std::shared_ptr<Directory> FindInUse(const std::string& path) {
  if (path.empty() || path[0] != '/') return nullptr;
  const MutexLock lock(&table_mutex);
  const auto found = Directories().find(path);
  const bool is_in_use = found != Directories().end() &&
                         found->second.use_count() > 1 &&
                         found->second->ShownReason() != Reason::kClosed;
  return is_in_use ? found->second : nullptr;
}

NoteLine LineForDecision(const std::string& path, Reason reason, Errno cause) {
  if (reason == Reason::kNone) {
    return {Severity::kInfo, "pre-sizing the WAL in " + path};
  }
  const ReasonInfo info = Describe(reason);
  return {reason == Reason::kIoError ? Severity::kWarning : Severity::kInfo,
          std::string("not pre-sizing (") + info.name + ") in " + path + ": " +
              info.explanation + (cause != 0 ? ": " + ErrnoText(cause) : "")};
}

}  // namespace

std::shared_ptr<Directory> Directory::Containing(const std::string& file_path) {
  // A WAL switch finds the directory in use, and so still the same. If its path
  // is given as resolved, that takes no look at the file system.
  const std::string parent = ParentOf(file_path);
  if (auto known = FindInUse(parent.substr(0, parent.size() - 1))) return known;
  const std::string path = Resolved(parent);
  if (auto known = FindInUse(path)) return known;

  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  const MutexLock lock(&table_mutex);
  auto found = Directories().find(path);
  if (found == Directories().end()) {
    ForgetOldestClosed();
    found =
        Directories().emplace(path, std::make_shared<Directory>(path)).first;
  }
  // The directory may have been deleted and made again since it was last used.
  if (exists) {
    found->second->counters().device = status.st_dev;
    found->second->counters().inode = status.st_ino;
  }
  return found->second;
}

void Directory::ForgetOldestClosed() {
  if (Directories().size() <= kMaxClosedDirectories) return;
  size_t closed = 0;
  const Directory* oldest = nullptr;
  for (const auto& [path, directory] : Directories()) {
    if (directory.use_count() > 1) continue;
    ++closed;
    if (oldest == nullptr || directory->opened_nanos_ < oldest->opened_nanos_) {
      oldest = directory.get();
    }
  }
  if (closed <= kMaxClosedDirectories) return;
  oldest->counters().inode = 0;  // This frees its slot on the board.
  Directories().erase(Directories().find(oldest->path_));
}

// The parent runs on meanwhile, so a copy may hold a few of its later syncs.
void Directory::ResetAllInChild() {
  for (const auto& [path, directory] : Directories()) {
    directory->private_block_ = directory->counters();
    directory->block_ = &directory->private_block_;
  }
  LeaveBoardToParent();
}

std::vector<FullStats> Directory::AllStats() {
  std::vector<FullStats> all;
  const MutexLock lock(&table_mutex);
  for (const auto& [path, directory] : Directories()) {
    if (directory->was_opened() && !directory->is_hidden_) {
      all.push_back(directory->Stats());
    }
  }
  return all;
}

std::optional<FullStats> Directory::StatsOf(const std::string& directory) {
  const std::string path = Resolved(directory);
  const MutexLock lock(&table_mutex);
  const auto found = Directories().find(path);
  if (found == Directories().end() || !found->second->was_opened()) {
    return std::nullopt;
  }
  return found->second->Stats();
}

FullStats Directory::Stats() const {
  const StatsBlock& block = counters();
  FullStats stats;
  stats.directory = path_;
  stats.file_system = file_system_;
  stats.presizing = ShownReason() == Reason::kNone;
  stats.reason = Describe(ShownReason()).name;
  // From a copy, so that the kinds add up to the total while syncs go on.
  const auto presized = block.presized.all;
  const auto plain = block.plain.all;
  presized.AddTo(&stats.presized_sync_micros);
  presized.AddTo(&stats.sync_micros);
  plain.AddTo(&stats.plain_sync_micros);
  plain.AddTo(&stats.sync_micros);
  stats.presized_syncs = stats.presized_sync_micros.count;
  stats.plain_syncs = stats.plain_sync_micros.count;
  block.flush_bytes.AddTo(&stats.flush_bytes);
  stats.activations = block.activations;
  stats.zero_bytes = block.zero_bytes;
  stats.lease_breaks = block.lease_breaks;
  for (int i = 1; i < kReasonCount; ++i) {
    if (const uint64_t count = block.fallbacks[i]) {
      stats.fallbacks[Describe(static_cast<Reason>(i)).name] = count;
    }
  }
  return stats;
}

void Directory::Publish() {
  const MutexLock lock(&table_mutex);
  block_ = MoveToBoard(block_);
  counters().changed_nanos = kernel().NowNanos();
}

Reason Directory::LastReason() const {
  const DirectoryState state = counters().state;
  return static_cast<Reason>(state.reason != DirectoryState::kClosed
                                 ? state.reason
                                 : state.former_reason);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the block.
void Directory::SetState(Reason reason, Errno cause, Reason former) {
  counters().state =
      DirectoryState{static_cast<uint8_t>(reason), static_cast<uint8_t>(former),
                     static_cast<uint16_t>(cause)};
  counters().changed_nanos = kernel().NowNanos();
}

void Directory::Open(const Options& options, const LogSink& sink,
                     const char* file_system, bool may_be_a_copy,
                     const char* remark) {
  const MutexLock lock(&table_mutex);
  notes_.Add({Severity::kInfo, "version " PREWAL_VERSION " is on for " + path_ +
                                   " (" + file_system + ") with " +
                                   FormatOptions(options) + remark});
  notes_.ResetLimit();
  block_ = MoveToBoard(block_);
  SetState(Reason::kClosed);
  is_hidden_ = may_be_a_copy;
  sink_ = sink ? std::make_shared<LogSink>(sink) : nullptr;
  file_system_ = file_system;
  opened_nanos_ = kernel().NowNanos();
}

void Directory::Close(bool is_certain) {
  if (is_certain) {
    WithdrawSink();
    Background::Get().Unwatch(shared_from_this());
  }
  const MutexLock lock(&table_mutex);
  if (is_certain) notes_.ReleaseNow();
  // With these reasons, the database lives on in a WAL that is not ours.
  const Reason reason = LastReason();
  if (reason == Reason::kRecycled || reason == Reason::kForwarded ||
      reason == Reason::kMemoryFs ||
      (reason == Reason::kOtherUse && !is_certain)) {
    return;
  }
  SetState(Reason::kClosed, 0, is_certain ? Reason::kClosed : reason);
}

void Directory::Report(Reason reason, Errno cause) {
  if (reason == ShownReason()) return;
  {
    const MutexLock lock(&table_mutex);
    const bool is_change = reason != LastReason();
    SetState(reason, cause);
    if (!is_change) return;
    ++counters().fallbacks[static_cast<int>(reason)];
    notes_.AddDecision(LineForDecision(path_, reason, cause),
                       kernel().NowNanos());
  }
  if (notes_.holds_decision()) Background::Get().Watch(shared_from_this());
}

void Directory::Note(Severity severity, const std::string& text) {
  const MutexLock lock(&table_mutex);
  Reveal();
  notes_.Add({severity, text});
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

void Directory::DeliverNotesUnasked() {
  if (!notes_.has_lines()) return;
  const Directory* const outer_delivery = std::exchange(own_delivery, this);
  RunNoThrow([&] {
    table_mutex.Lock();
    const std::shared_ptr<LogSink> sink = sink_;
    table_mutex.Unlock();
    if (sink) DeliverNotes(*sink);
  });
  own_delivery = outer_delivery;
}

void Directory::WithdrawSink() {
  table_mutex.Lock();
  const std::shared_ptr<LogSink> sink = std::move(sink_);
  table_mutex.Unlock();
  while (sink.use_count() > (own_delivery == this ? 2 : 1)) usleep(100);
}

bool Directory::NeedsWork() {
  return !notes_.holds_decision() ||
         kernel().NowNanos() >= notes_.release_nanos();
}

void Directory::Work() {
  // This comes first, so that a line that is held back meanwhile is not missed.
  Background::Get().Unwatch(shared_from_this());
  {
    const MutexLock lock(&table_mutex);
    notes_.ReleaseIfDue(kernel().NowNanos());
  }
  DeliverNotesUnasked();
  if (notes_.holds_decision()) Background::Get().Watch(shared_from_this());
}

}  // namespace prewal::core
