#include "env/core/os/background.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "env/core/os/io.h"
#include "env/core/os/kernel.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxWorkers = 3;

constexpr useconds_t kPollMicros = 100000;

// Whether `main` has ended with pthread_exit, and no other thread of the host's
// is left. /proc lists main's thread to the end, but no longer its program.
bool HasHostEnded(size_t own_threads) {
  constexpr size_t kOtherLinks = 3;  // Two for any directory, and main's.
  struct stat threads {};
  char byte = 0;
  // In this order, or main could start a thread and end between the two.
  return readlink("/proc/self/exe", &byte, 1) < 0 && errno == ENOENT &&
         stat("/proc/self/task", &threads) == 0 &&
         threads.st_nlink == kOtherLinks + own_threads;
}

// Bit n - 1 is set if main's thread had signal n blocked when it ended. That is
// all that is left of the host's masks, and the other threads inherit it.
uint64_t SignalsBlockedByMain() {
  uint64_t mask = 0;
#ifdef __GLIBC__  // musl's pthread_exit blocks them all.
  Survive([&] {
    constexpr std::string_view kLabel = "\nSigBlk:\t";
    const std::string status = TextOf("/proc/self/status");
    if (const size_t at = status.find(kLabel); at != std::string::npos) {
      mask = std::strtoull(&status[at + kLabel.size()], nullptr, 16);
    }
  });
#endif
  return mask;
}

// As the C library would have, were it not for our threads. It gets a thread of
// its own, since the host's exit handlers may need the watcher, and signals.
void* ExitForHost(void* /*unused*/) {
  const uint64_t blocked_by_main = SignalsBlockedByMain();
  // The host had these blocked, or they came when it would have been exiting.
  // They must not end it, but an exit handler may wait for one that it catches.
  sigset_t blocked;
  sigpending(&blocked);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_DFL) sigdelset(&blocked, number);
    if ((blocked_by_main >> (number - 1) & 1) != 0) sigaddset(&blocked, number);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  std::exit(0);
}

}  // namespace

Background& Background::Get() {
  static auto* const background = new Background;
  return *background;
}

Background::Background() {
  sem_init(&first_watched_, 0, 0);
  sem_init(&requested_, 0, 0);
}

Errno Background::Start() {
  const MutexLock lock(&table_mutex);
  if (Errno error = workers_ == 0 ? StartWorker() : 0) return error;
  if (!has_watcher_ &&
      kernel().StartThread([](void*) -> void* { Get().RunWatcher(); }) != 0) {
    return errno;
  }
  has_watcher_ = true;
  return 0;
}

Errno Background::StartWorker() {
  if (kernel().StartThread([](void*) -> void* { Get().RunWorker(); }) != 0) {
    return errno;
  }
  ++workers_;
  return 0;
}

void Background::Watch(const std::shared_ptr<Watched>& file) {
  const MutexLock lock(&table_mutex);
  if (watched_.empty()) sem_post(&first_watched_);
  if (watched_.insert(file).second) file->ticket_ = 0;
}

void Background::Unwatch(const std::shared_ptr<Watched>& file) {
  const MutexLock lock(&table_mutex);
  watched_.erase(file);
}

void Background::Request(Watched* file) {
  uint64_t none = 0;
  if (file->ticket_.compare_exchange_strong(none, ++last_ticket_)) {
    sem_post(&requested_);
  }
}

bool Background::IsIdle() {
  const MutexLock lock(&table_mutex);
  return busy_devices_.empty() && !NextRunnable();
}

std::shared_ptr<Watched> Background::NextRunnable() {
  std::shared_ptr<Watched> next;
  for (const auto& file : watched_) {
    if (file->ticket_ != 0 && (!next || file->ticket_ < next->ticket_) &&
        busy_devices_.count(file->device()) == 0) {
      next = file;
    }
  }
  return next;
}

void Background::RunWorker() {
  prctl(PR_SET_NAME, "prewal-worker");
  while (true) Survive([&] { WorkOnNext(); });
}

void Background::WorkOnNext() {
  std::shared_ptr<Watched> file;
  {
    const MutexLock lock(&table_mutex);
    file = NextRunnable();
    if (file) busy_devices_.insert(file->device());
  }
  if (!file) return static_cast<void>(sem_wait(&requested_));
  file->ticket_ = 0;
  Survive([&] { file->Work(); });
  const MutexLock lock(&table_mutex);
  busy_devices_.erase(file->device());
}

void Background::RunWatcher() {
  prctl(PR_SET_NAME, "prewal-watcher");
  while (true) {
    Survive([&] { InspectWatched(); });
    table_mutex.Lock();
    const bool watches_nothing = watched_.empty();
    const size_t own_threads = workers_ + 1;
    table_mutex.Unlock();
    if (HasHostEnded(own_threads)) kernel().StartThread(ExitForHost);
    if (watches_nothing) {
      const timespec soon = {time(nullptr) + 2, 0};
      sem_timedwait(&first_watched_, &soon);
    } else {
      usleep(kPollMicros);
    }
  }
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
  // Without another worker a request just waits for one of those there are.
  const MutexLock lock(&table_mutex);
  if (busy_devices_.size() == workers_ && workers_ < kMaxWorkers &&
      NextRunnable()) {
    StartWorker();
  }
}

void Background::ResetInChild() {
  watched_.clear();
  busy_devices_.clear();
  workers_ = 0;
  has_watcher_ = false;
  sem_init(&first_watched_, 0, 0);
  sem_init(&requested_, 0, 0);
}

}  // namespace prewal::core
