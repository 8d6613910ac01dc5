#include "env/core/live/live_table.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <vector>

#include "env/core/format/log_format.h"

namespace prewal::core {
namespace {

using Wals = std::vector<std::shared_ptr<LiveWal>>;

struct Table {
  Wals wals;
  std::map<std::weak_ptr<Directory>, std::shared_ptr<History>,
           std::owner_less<>>
      histories;
};

Table& table() PREWAL_REQUIRES(table_mutex) {
  static auto* const table = new Table;
  return *table;
}

Wals OlderWals(const Directory& directory, const std::string& newer_path) {
  Wals older;
  for (const auto& wal : LiveIn(&directory)) {
    if (WalNumber(wal->path()) < WalNumber(newer_path)) older.push_back(wal);
  }
  return older;
}

// A child that is forked with a lock held can only exec or exit.
thread_local bool holds_table_for_fork = false;

void BeforeFork() PREWAL_UNCHECKED_LOCKING {
  holds_table_for_fork = !Mutex::IsAnyHeldByThisThread();
  if (holds_table_for_fork) table_mutex.Lock();
}

void AfterForkInParent() PREWAL_UNCHECKED_LOCKING {
  if (holds_table_for_fork) table_mutex.Unlock();
  ++forks_finished;
}

void AfterForkInChild() PREWAL_UNCHECKED_LOCKING {
  if (!holds_table_for_fork) return;
  const int saved_errno = errno;
  const InsideCore inside;
  for (const auto& wal : table().wals) wal->ResetInChild();
  for (const auto& entry : table().histories) {
    entry.second->policy.ResetInChild();
    const auto& handover = entry.second->handover;
    if (handover && handover->spare) handover->spare->ResetInChild();
  }
  Directory::ResetAllInChild();
  OpenWatch::ResetInChild();
  Background::Get().ResetInChild();
  ++forks_finished;
  table_mutex.Unlock();
  errno = saved_errno;
}

// Many programs exit without closing their database.
void AtExit() {
  if (Mutex::IsAnyHeldByThisThread()) return;
  RunNoThrow([] {
    for (const auto& wal : LiveIn(nullptr)) {
      static_cast<void>(wal->Seal(Reason::kClosed));
    }
  });
}

// Before a fork, handlers run from the newest to the oldest. The host's may
// wait for a writer, so they must come before BeforeFork locks the table: hence
// this runs at load. An allocator's must come after: hence it allocates first.
__attribute__((constructor(101))) void InstallForkHandlers() {
  LiveIn(nullptr);
  Background::Get();
  pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
}

}  // namespace

Wals LiveIn(const Directory* directory) {
  const MutexLock lock(&table_mutex);
  Wals wals;
  for (const auto& wal : table().wals) {
    if (wal->concerns_process() &&
        (directory == nullptr || &wal->directory() == directory)) {
      wals.push_back(wal);
    }
  }
  return wals;
}

void AddLive(const std::shared_ptr<LiveWal>& wal) {
  // As late as can be, so that it runs before a handler that calls _exit.
  static std::atomic<bool> has_exit_handler{false};
  if (!has_exit_handler.exchange(true)) static_cast<void>(atexit(AtExit));

  const MutexLock lock(&table_mutex);
  table().wals.push_back(wal);
}

bool RemoveLive(const LiveWal& wal) {
  const MutexLock lock(&table_mutex);
  Wals& wals = table().wals;
  const auto found =
      std::find(wals.begin(), wals.end(), wal.shared_from_this());
  if (found == wals.end()) return false;
  wals.erase(found);
  return std::none_of(wals.begin(), wals.end(), [&](const auto& other) {
    return other->concerns_process() && &other->directory() == &wal.directory();
  });
}

void LeaveDatabase(const std::shared_ptr<Directory>& directory) {
  if (!LiveIn(directory.get()).empty()) return;
  std::shared_ptr<History> history;
  {
    const MutexLock lock(&table_mutex);
    const auto found = table().histories.find(directory);
    if (found == table().histories.end()) return;
    history = found->second;
  }
  const auto handover = history->TakeHandover();
  if (handover && handover->spare) handover->spare->Delete();
  Background::Get().AwaitWorkFor(directory.get());
}

bool IsFirstWal(const Directory& directory, const LiveWal::Config& config) {
  return config.borrows_descriptor ? !directory.is_open()
                                   : LiveIn(&directory).empty();
}

std::shared_ptr<History> HistoryOf(const std::shared_ptr<Directory>& directory,
                                   const LiveWal::Config& config) {
  const bool is_first = IsFirstWal(*directory, config);
  const MutexLock lock(&table_mutex);
  auto& histories = table().histories;
  for (auto entry = histories.begin(); entry != histories.end();) {
    entry = entry->first.expired() ? histories.erase(entry) : std::next(entry);
  }
  std::shared_ptr<History>& history = histories[directory];
  if (is_first || !history) {
    history = std::make_shared<History>(config.options.max_flush_bytes);
  }
  return history;
}

std::shared_ptr<LiveWal> FindLive(const FileId& id, bool adds_user) {
  const MutexLock lock(&table_mutex);
  for (const auto& wal : table().wals) {
    if (!wal->descriptor().IsOrWas(id) || !wal->is_owner() ||
        (wal->is_sealed() && !wal->has_chores())) {
      continue;
    }
    if (adds_user) wal->AddUser();
    return wal;
  }
  return nullptr;
}

Errno SealIfLive(const std::string& path, Reason reason) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return 0;
  const std::shared_ptr<LiveWal> wal = FindLive(IdOf(status));
  return wal ? wal->Seal(reason) : 0;
}

Forecast AnnounceSuccessor(const std::string& newer_path) {
  Forecast forecast;
  if (Mutex::IsAnyHeldByThisThread()) return forecast;
  for (const auto& wal :
       OlderWals(*Directory::Containing(newer_path), newer_path)) {
    forecast = wal->ExpectSuccessor();
  }
  return forecast;
}

void WithdrawSuccessor(const std::string& newer_path) {
  if (Mutex::IsAnyHeldByThisThread()) return;
  for (const auto& wal :
       OlderWals(*Directory::Containing(newer_path), newer_path)) {
    wal->ForgoSuccessor();
  }
}

Errno RetireOlderWals(const Directory& directory, const std::string& newer_path,
                      bool is_forwarded) {
  for (const auto& wal : OlderWals(directory, newer_path)) {
    if (Errno error = wal->Retire(is_forwarded)) return error;
  }
  return 0;
}

}  // namespace prewal::core
