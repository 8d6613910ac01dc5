// What fork and exit do to a segment.

#include <fcntl.h>
#include <unistd.h>

#include "env/core/crashed/leftover.h"
#include "env/core/live/segment.h"
#include "env/core/os/process.h"

namespace prewal::core {
namespace {

// Makes `fd` refer to what `source` does, and keeps its close-on-exec flag.
Errno Replace(int fd, const ScopedFd& source) {
  const int flags = (fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0;
  return Retry([&] { return dup3(source.get(), fd, flags); });
}

}  // namespace

void Segment::TrimBeforeFork() {
  // If the parent then exits, as a daemon's does, nobody guards a tail.
  if (!file_.has_tail() || getpid() != owner_pid_) return;
  if (Mutex::IsAnyHeld()) return;
  const InsideCore inside;
  const std::lock_guard lock(mutex_);
  if (is_closed_ || !file_.has_tail()) return;
  advice_ = directory_->Interrupt(Reason::kForked);
  StandAside(Reason::kForked, 0);
}

void Segment::ParkInChild(const ScopedFd& placeholder) {
  // Their holders, if any, are threads that the child does not have.
  new (&mutex_) Mutex;
  new (&fill_mutex_) std::mutex;
  if (is_final_ || is_closed_) return;
  is_sealed_ = true;
  is_final_ = true;
  // The parent will take a lease on this description again. If we kept it, the
  // lease would outlive a killed parent, and hold up its restart.
  is_parked_ = Replace(fd_, placeholder) == 0;
}

Errno Segment::EnsureOpen() {
  if (!is_parked_) return 0;
  const std::lock_guard lock(mutex_);
  return Unpark();
}

Errno Segment::Unpark() {
  if (!is_parked_) return 0;
  // Opening under mutex_ is safe here: any lease is another process's.
  const std::string path = directory_->path() + "/" + name_;
  ScopedFd file;
  struct stat status {};
  if (Errno error = file.Open(path, O_RDWR)) return error;
  if (Errno error = StatOf(file.get(), &status)) return error;
  if (IdOf(status) != id_) return ENOENT;
  if (static_cast<uint64_t>(status.st_size) != file_.end()) {
    // The parent went on writing. A tail that our open did not make it trim
    // means that it has died; without a lease there is no telling.
    if (!options_.guard_readers) return EBUSY;
    if (Errno error = TrimLeftover(path)) return error;
    if (Errno error = StatOf(file.get(), &status)) return error;
  }
  if (Errno error = Replace(fd_, file)) return error;
  file_.ResumeAt(status.st_size);
  owner_pid_ = getpid();
  is_parked_ = false;
  return 0;
}

void Segment::SealAtExit() {
  if (is_final_ || getpid() != owner_pid_) return;
  if (Mutex::IsAnyHeld()) return;
  const std::lock_guard lock(mutex_);
  if (!is_closed_) SealLocked(Reason::kNone);
}

}  // namespace prewal::core
