#include "env/core/live/live_table.h"

#include <fcntl.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "env/core/os/background.h"
#include "env/core/os/process.h"

namespace prewal::core {
namespace {

using Segments = std::vector<std::shared_ptr<Segment>>;

// Guarded by table_mutex.
struct Table {
  std::multimap<FileId, std::shared_ptr<Segment>> by_id;
  std::multimap<const Directory*, std::shared_ptr<Segment>> by_directory;
};

Table& table() {
  static auto* const table = new Table;
  return *table;
}

template <typename Iterator>
Segments Values(Iterator begin, Iterator end) {
  Segments segments;
  for (; begin != end; ++begin) segments.push_back(begin->second);
  return segments;
}

template <typename Index, typename Key>
void Erase(const Key& key, const std::shared_ptr<Segment>& segment,
           Index* index) {
  const auto [begin, end] = index->equal_range(key);
  const auto found = std::find_if(
      begin, end, [&](const auto& entry) { return entry.second == segment; });
  if (found != end) index->erase(found);
}

std::shared_ptr<Segment> Find(const FileId& id) {
  auto [entry, end] = table().by_id.equal_range(id);
  for (; entry != end; ++entry) {
    if (!entry->second->is_final()) return entry->second;
  }
  return nullptr;
}

// Returns false if the table is stuck.
bool ForEachLive(void (Segment::*action)()) noexcept {
  std::unique_lock table_lock = LockUnlessStuck(&table_mutex);
  if (!table_lock) return false;
  Survive([&] {
    const Segments all = Values(table().by_id.begin(), table().by_id.end());
    table_lock.unlock();
    for (const auto& segment : all) ((*segment).*action)();
  });
  return true;
}

thread_local bool holds_table_for_fork = false;

void BeforeFork() {
  ++forks_begun;
  holds_table_for_fork = ForEachLive(&Segment::TrimBeforeFork);
  if (holds_table_for_fork) table_mutex.lock();
}

void AfterForkInParent() {
  if (holds_table_for_fork) table_mutex.unlock();
  ++forks_finished;
}

void AfterForkInChild() {
  // Forked from a signal handler, such a child can only exec or exit.
  if (!holds_table_for_fork) return;
  const int saved_errno = errno;
  const InsideCore inside;
  ScopedFd placeholder;
  if (!table().by_id.empty()) static_cast<void>(placeholder.Open("/", O_PATH));
  for (const auto& [id, segment] : table().by_id) {
    segment->ParkInChild(placeholder);
  }
  table().by_id.clear();
  table().by_directory.clear();
  Background::Get().ResetInChild();
  table_mutex.unlock();
  forks_finished = forks_begun.load();
  errno = saved_errno;
}

// Many programs exit without closing their database.
void AtExit() { ForEachLive(&Segment::SealAtExit); }

// Before a fork, handlers run from the newest to the oldest. The host's may
// wait for a writer, so they must come before BeforeFork locks the table: hence
// this runs at load. An allocator's must come after: hence it allocates first.
__attribute__((constructor(101))) void InstallForkHandlers() {
  table();
  Background::Get();
  pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
}

}  // namespace

bool AddLive(const std::shared_ptr<Segment>& segment, uint64_t fork_count) {
  // As late as can be, so that it runs before a handler that calls _exit.
  static std::atomic<bool> has_exit_handler{false};
  if (!has_exit_handler.exchange(true)) static_cast<void>(atexit(AtExit));

  const std::lock_guard lock(table_mutex);
  table().by_directory.emplace(&segment->directory(), segment);
  table().by_id.emplace(segment->id(), segment);
  return forks_begun == fork_count;
}

void RemoveLive(const std::shared_ptr<Segment>& segment) {
  const std::lock_guard lock(table_mutex);
  Erase(segment->id(), segment, &table().by_id);
  Erase(&segment->directory(), segment, &table().by_directory);
}

Segments LiveIn(const Directory& directory) {
  const std::lock_guard lock(table_mutex);
  const auto [begin, end] = table().by_directory.equal_range(&directory);
  return Values(begin, end);
}

std::shared_ptr<Segment> FindLive(const FileId& id) {
  const std::lock_guard lock(table_mutex);
  return Find(id);
}

Errno SealIfLive(const std::string& path, Reason reason) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return 0;
  const std::shared_ptr<Segment> segment = FindLive(IdOf(status));
  return segment ? segment->Seal(reason) : 0;
}

std::shared_ptr<Segment> UseLive(const FileId& id) {
  const std::lock_guard lock(table_mutex);
  std::shared_ptr<Segment> segment = Find(id);
  if (segment) segment->AddUser();
  return segment;
}

}  // namespace prewal::core
