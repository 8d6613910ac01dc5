#include "env/core/os/background.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "env/core/os/io.h"
#include "env/core/os/kernel.h"
#include "env/core/os/paths.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxWorkers = 3;

constexpr useconds_t kPollMicros = 100000;

// The threads outlast a short gap, such as that between two WALs.
constexpr int kMaxIdlePolls = 20;

constexpr useconds_t kAwaitNapMicros = 200;
constexpr std::chrono::seconds kMaxAwait(5);

// With pthread_exit. /proc then lists its thread, but no longer its program.
bool HasMainEnded() {
  char byte = 0;
  return readlink("/proc/self/exe", &byte, 1) < 0 && errno == ENOENT;
}

// Once main has ended: whether no other thread of the host's is left either.
// Ours go by their names, since a process may hold several of our libraries.
bool AreOnlyOursLeft() {
  const std::string tasks = "/proc/self/task/";
  std::vector<std::string> ids;
  static_cast<void>(ListDirectory(tasks, &ids));
  size_t links = 3;  // Two for any directory, and main's.
  for (const std::string& id : ids) {
    if (TextOf(tasks + id + "/comm").rfind("prewal-w", 0) == 0) ++links;
  }
  struct stat threads {};
  return stat(tasks.c_str(), &threads) == 0 && threads.st_nlink == links;
}

// The last thread to end runs the host's exit handlers, and is then the host's.
void GiveUpName() { prctl(PR_SET_NAME, "exiting"); }

}  // namespace

Background& Background::Get() {
  static auto* const background = new Background;
  return *background;
}

Background::Background() { sem_init(&requested_, 0, 0); }

Errno Background::Start() {
  const MutexLock lock(&table_mutex);
  return StartThreads();
}

Errno Background::StartThreads() {
  idle_polls_ = 0;
  if (Errno error = workers_ == 0 ? StartWorker() : 0) return error;
  const auto run = [](void*) -> void* {
    Get().RunWatcher();
    return nullptr;
  };
  if (!has_watcher_ && kernel().StartThread(run) != 0) return errno;
  has_watcher_ = true;
  return 0;
}

Errno Background::StartWorker() {
  const auto run = [](void*) -> void* {
    Get().RunWorker();
    return nullptr;
  };
  if (kernel().StartThread(run) != 0) return errno;
  ++workers_;
  return 0;
}

void Background::Watch(const std::shared_ptr<Watched>& file) {
  const MutexLock lock(&table_mutex);
  if (watched_.insert(file).second) file->ticket_ = 0;
  StartThreads();
}

void Background::Unwatch(const std::shared_ptr<Watched>& file) {
  const MutexLock lock(&table_mutex);
  watched_.erase(file);
}

void Background::Request(Watched* file) {
  uint64_t none = 0;
  if (file->ticket_.compare_exchange_strong(none, ++last_ticket_)) {
    // The worker may take this processor, while the caller holds a BriefLock.
    const SignalBlock while_waking;
    sem_post(&requested_);
  }
}

void Background::AwaitWorkFor(const void* database) {
  const auto deadline = std::chrono::steady_clock::now() + kMaxAwait;
  while (HasWorkFor(database) && std::chrono::steady_clock::now() < deadline) {
    usleep(kAwaitNapMicros);
  }
}

bool Background::HasWorkFor(const void* database) {
  const MutexLock lock(&table_mutex);
  const auto is_running = [&](const auto& entry) {
    return entry.second->database() == database;
  };
  const auto is_requested = [&](const auto& file) {
    return file->ticket_ != 0 && file->database() == database;
  };
  return workers_ > 0 &&
         (std::any_of(running_.begin(), running_.end(), is_running) ||
          std::any_of(watched_.begin(), watched_.end(), is_requested));
}

bool Background::IsIdle() {
  const MutexLock lock(&table_mutex);
  return running_.empty() && !NextRunnable();
}

std::shared_ptr<Watched> Background::NextRunnable() {
  std::shared_ptr<Watched> next;
  for (const auto& file : watched_) {
    if (file->ticket_ != 0 && (!next || file->ticket_ < next->ticket_) &&
        running_.count(file->device()) == 0) {
      next = file;
    }
  }
  return next;
}

void Background::RunWorker() {
  prctl(PR_SET_NAME, "prewal-worker");
  for (bool goes_on = true; goes_on;)
    RunNoThrow([&] { goes_on = WorkOnNext(); });
  GiveUpName();
}

bool Background::WorkOnNext() {
  std::shared_ptr<Watched> file;
  {
    const MutexLock lock(&table_mutex);
    file = NextRunnable();
    if (file) {
      running_[file->device()] = file.get();
    } else if (!has_watcher_) {
      --workers_;
      return false;
    }
  }
  if (!file) {
    sem_wait(&requested_);
    return true;
  }
  file->ticket_ = 0;
  RunNoThrow([&] { file->Work(); });
  const MutexLock lock(&table_mutex);
  running_.erase(file->device());
  return true;
}

void Background::RunWatcher() {
  prctl(PR_SET_NAME, "prewal-watcher");
  for (bool goes_on = true; goes_on;) {
    RunNoThrow([&] {
      goes_on = KeepWatching();
      if (goes_on) InspectWatched();
    });
    if (goes_on) usleep(kPollMicros);
  }
  GiveUpName();
}

bool Background::KeepWatching() {
  // In the other order, main could start a thread and end between the two.
  const bool has_main_ended = HasMainEnded();
  const bool has_host_ended = has_main_ended && AreOnlyOursLeft();

  const MutexLock lock(&table_mutex);
  idle_polls_ = watched_.empty() ? idle_polls_ + 1 : 0;
  // Without main, the last thread to end runs the exit handlers. Ours must not
  // keep the process alive, nor end while those are running already.
  if (has_main_ended ? !has_host_ended : idle_polls_ <= kMaxIdlePolls)
    return true;
  // The workers follow. From here on a Start makes new threads, as one from an
  // exit handler that runs on the last of these must.
  has_watcher_ = false;
  for (size_t i = 0; i < workers_; ++i) sem_post(&requested_);
  return false;
}

void Background::InspectWatched() {
  std::vector<std::shared_ptr<Watched>> files;
  {
    const MutexLock lock(&table_mutex);
    files.assign(watched_.begin(), watched_.end());
  }
  for (const auto& file : files) {
    if (file->NeedsWork() && file->ticket_.exchange(1) == 0) {
      sem_post(&requested_);
    }
  }
  // If no further worker can be started, a request waits for a busy one.
  const MutexLock lock(&table_mutex);
  if (running_.size() == workers_ && workers_ < kMaxWorkers && NextRunnable()) {
    StartWorker();
  }
}

void Background::ResetInChild() {
  watched_.clear();
  running_.clear();
  workers_ = 0;
  has_watcher_ = false;
  sem_init(&requested_, 0, 0);
}

}  // namespace prewal::core
