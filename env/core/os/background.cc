#include "env/core/os/background.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>
#include <vector>

#include "env/core/os/kernel.h"
#include "env/core/os/lease.h"
#include "env/core/os/process.h"
#include "env/core/os/units.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxWorkers = 3;

// Notices can be dropped, so the leases are also polled.
constexpr timespec kPollInterval = {0, 500 * kMillisecondNanos};
constexpr std::chrono::milliseconds kPollIntervalWithoutNotices(20);

// Waits for a notice or the next poll. Returns false if it took a signal that
// was meant for the host, which is sent again, or if a filter forbids waiting.
bool AwaitNotice() {
  sigset_t notice;
  sigemptyset(&notice);
  sigaddset(&notice, kLeaseSignal);
  siginfo_t info{};
  if (sigtimedwait(&notice, &info, &kPollInterval) < 0) {
    return errno == EAGAIN || errno == EINTR;
  }
  if (info.si_code == POLL_MSG) return true;
  kill(getpid(), kLeaseSignal);
  return false;
}

}  // namespace

Background& Background::Get() {
  static auto* const background = new Background;
  return *background;
}

Errno Background::Start(pid_t* watcher_thread) {
  std::unique_lock lock(table_mutex);
  if (workers_ == 0) {
    if (Errno error = StartWorker()) return error;
  }
  if (!watcher_started_) {
    if (kernel().StartThread([](void*) -> void* { Get().RunWatcher(); }) != 0) {
      return errno;
    }
    watcher_started_ = true;
  }
  watcher_changed_.wait(lock, [&] { return watcher_thread_ != 0; });
  *watcher_thread = watcher_thread_;
  return 0;
}

Errno Background::StartWorker() {
  if (kernel().StartThread([](void*) -> void* { Get().RunWorker(); }) != 0) {
    return errno;
  }
  ++workers_;
  return 0;
}

void Background::Watch(const std::shared_ptr<Tended>& file) {
  const std::lock_guard lock(table_mutex);
  watched_.insert(file);
  watcher_changed_.notify_all();
}

void Background::Unwatch(const std::shared_ptr<Tended>& file) {
  const std::lock_guard lock(table_mutex);
  watched_.erase(file);
}

void Background::Request(const std::shared_ptr<Tended>& file) {
  Enqueue(file, /*urgent=*/false);
}

void Background::Enqueue(const std::shared_ptr<Tended>& file, bool urgent) {
  std::unique_lock lock(table_mutex);
  const auto queued = std::find(queue_.begin(), queue_.end(), file);
  if (queued == queue_.end()) {
    queue_.insert(urgent ? queue_.begin() : queue_.end(), file);
  } else if (urgent) {
    std::rotate(queue_.begin(), queued, queued + 1);
  }
  // Without another worker the request just waits for one of those there are.
  if (busy_devices_.size() == workers_ && workers_ < kMaxWorkers &&
      NextRunnable() != queue_.end()) {
    StartWorker();
  }
  lock.unlock();
  work_queued_.notify_one();
}

Background::Queue::iterator Background::NextRunnable() {
  return std::find_if(queue_.begin(), queue_.end(), [&](const auto& file) {
    return busy_devices_.count(file->device()) == 0;
  });
}

void Background::Drain() {
  std::unique_lock lock(table_mutex);
  work_done_.wait(lock,
                  [&] { return queue_.empty() && busy_devices_.empty(); });
}

void Background::RunWorker() {
  prctl(PR_SET_NAME, "prewal-worker");
  while (true) {
    Survive([&] {
      std::unique_lock lock(table_mutex);
      work_queued_.wait(lock, [&] { return NextRunnable() != queue_.end(); });
      const auto next = NextRunnable();
      const std::shared_ptr<Tended> file = *next;
      busy_devices_.insert(file->device());
      queue_.erase(next);
      lock.unlock();
      Survive([&] { file->Tend(); });
      lock.lock();
      busy_devices_.erase(file->device());
      work_done_.notify_all();
    });
  }
}

void Background::RunWatcher() {
  prctl(PR_SET_NAME, "prewal-watcher");
  {
    const std::lock_guard lock(table_mutex);
    watcher_thread_ = gettid();
    watcher_changed_.notify_all();
  }
  // A host that waits for our signal itself gets to keep it.
  bool uses_notices = true;
  while (true) {
    Survive([&] { InspectWatched(); });
    if (uses_notices) {
      uses_notices = AwaitNotice();
    } else {
      std::this_thread::sleep_for(kPollIntervalWithoutNotices);
    }
  }
}

void Background::InspectWatched() {
  std::unique_lock lock(table_mutex);
  watcher_changed_.wait(lock, [&] { return !watched_.empty(); });
  const std::vector<std::shared_ptr<Tended>> files(watched_.begin(),
                                                   watched_.end());
  lock.unlock();
  for (const auto& file : files) {
    if (file->NeedsTending()) Enqueue(file, /*urgent=*/true);
  }
}

void Background::ResetInChild() {
  watched_.clear();
  queue_.clear();
  busy_devices_.clear();
  watcher_started_ = false;
  watcher_thread_ = 0;
  workers_ = 0;
  // They still count the parent's threads as waiting.
  new (&watcher_changed_) std::condition_variable;
  new (&work_queued_) std::condition_variable;
  new (&work_done_) std::condition_variable;
}

}  // namespace prewal::core
