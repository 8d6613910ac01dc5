#include "env/core/os/open_watch.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <map>

#include "env/core/os/kernel.h"

namespace prewal::core {

// A watched file. The kernel gives all watches of one file the same number.
struct OpenWatch::Target {
  int number = 0;
  int watches = 0;
  Kind kind = Kind::kStanding;
  std::atomic<uint64_t> opens{0};
  std::atomic<bool> is_active{true};
};

namespace {

// All inotify instances share one inode, so ours is known by this F_SETSIG. No
// signal is ever sent.
constexpr int kInstanceTag = 61;

std::atomic<int> instance_fd{-1};
std::atomic<bool> is_delivering{false};
std::atomic<int> own_opens{0};

using Targets = std::map<int, std::shared_ptr<OpenWatch::Target>>;

Targets& targets() PREWAL_REQUIRES(table_mutex) {
  static auto* const targets = new Targets;
  return *targets;
}

void ForgetInstance() PREWAL_REQUIRES(table_mutex) {
  for (const auto& [number, target] : targets()) target->is_active = false;
  targets().clear();
  instance_fd = -1;
}

bool HasInstance() PREWAL_REQUIRES(table_mutex) {
  if (instance_fd >= 0 && fcntl(instance_fd, F_GETSIG) != kInstanceTag) {
    ForgetInstance();
  }
  return instance_fd >= 0;
}

Errno MakeInstance() PREWAL_REQUIRES(table_mutex) {
  const ScopedFd low(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (low.get() < 0 || fcntl(low.get(), F_SETSIG, kInstanceTag) != 0 ||
      kernel().QueuedBytes(low.get()) < 0) {
    return errno;
  }
  // A daemon may have closed its standard streams, and still use their numbers.
  instance_fd = fcntl(low.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  return instance_fd < 0 ? errno : 0;
}

void Deliver(const inotify_event& event) PREWAL_REQUIRES(table_mutex) {
  if ((event.mask & IN_Q_OVERFLOW) != 0) {
    for (const auto& [number, target] : targets()) ++target->opens;
  }
  const auto found = targets().find(event.wd);
  if (found == targets().end()) return;
  OpenWatch::Target& target = *found->second;
  if ((event.mask & IN_OPEN) != 0 &&
      (target.kind != OpenWatch::Kind::kOfOthers || own_opens == 0)) {
    ++target.opens;
  }
  if ((event.mask & IN_IGNORED) != 0 || target.kind == OpenWatch::Kind::kOnce) {
    target.is_active = false;
    targets().erase(found);
  }
}

// Reads no more than was queued at first, so busy openers cannot keep it here.
void DeliverQueued() PREWAL_REQUIRES(table_mutex) {
  if (!HasInstance()) return;
  is_delivering = true;
  char buffer[4 * (sizeof(inotify_event) + NAME_MAX + 1)];
  ssize_t queued_bytes = kernel().QueuedBytes(instance_fd);
  while (queued_bytes > 0) {
    const ssize_t bytes = read(instance_fd, buffer, sizeof buffer);
    queued_bytes = bytes > 0 ? queued_bytes - bytes : -1;
    inotify_event event{};
    for (ssize_t at = 0; at < bytes;
         at += static_cast<ssize_t>(sizeof event + event.len)) {
      std::memcpy(&event, buffer + at, sizeof event);
      Deliver(event);
    }
    if (bytes > 0 && queued_bytes < 0) queued_bytes = 0;
  }
  if (queued_bytes < 0) {
    close(instance_fd);
    ForgetInstance();
  }
  is_delivering = false;
}

}  // namespace

void OpenWatch::Collect() {
  const int fd = instance_fd;
  // The queue is also empty while another thread holds our event in its hand.
  // That thread set the flag before it read, so the flag is looked at second.
  if (fd < 0 ||
      (kernel().QueuedBytes(fd) == 0 && !is_delivering && fd == instance_fd)) {
    return;
  }
  const MutexLock lock(&table_mutex);
  DeliverQueued();
}

OpenWatch::OwnOpen::OwnOpen() {
  Collect();
  ++own_opens;
}

OpenWatch::OwnOpen::~OwnOpen() {
  Collect();
  --own_opens;
}

void OpenWatch::Verify() {
  const MutexLock lock(&table_mutex);
  HasInstance();
}

void OpenWatch::ResetInChild() {
  if (HasInstance()) close(instance_fd);
  ForgetInstance();
  own_opens = 0;
}

Errno OpenWatch::Start(const std::string& path, Kind kind) {
  Stop();
  // A first lookup can wait for the disk, which table_mutex must not.
  if (access(path.c_str(), F_OK) != 0) return errno;
  auto fresh = std::make_shared<Target>();

  const MutexLock lock(&table_mutex);
  if (Errno error = HasInstance() ? 0 : MakeInstance()) return error;
  fresh->kind = kind;
  fresh->number =
      kernel().AddWatch(instance_fd, path.c_str(),
                        kind == Kind::kOnce ? IN_OPEN | IN_ONESHOT : IN_OPEN);
  if (fresh->number < 0) return errno;
  target_ = targets().emplace(fresh->number, fresh).first->second;
  ++target_->watches;
  taken_opens_ = target_->opens;
  return 0;
}

void OpenWatch::Stop() {
  if (!target_) return;
  const MutexLock lock(&table_mutex);
  if (--target_->watches == 0 && HasInstance() && target_->is_active) {
    inotify_rm_watch(instance_fd, target_->number);
    targets().erase(target_->number);
  }
  target_.reset();
}

bool OpenWatch::TakeOpen() {
  if (!target_) return false;
  const uint64_t opens = target_->opens;
  return std::exchange(taken_opens_, opens) != opens;
}

bool OpenWatch::is_active() const { return target_ && target_->is_active; }

bool OpenWatch::IsActiveFromAnyThread() const {
  const MutexLock lock(&table_mutex);
  return is_active();
}

}  // namespace prewal::core
