// A segment as its engine uses it. segment_tail.cc has the decisions about the
// tail, and segment_process.cc the handling of fork and exit.

#include "env/core/live/segment.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "env/core/format/log_format.h"
#include "env/core/os/kernel.h"
#include "env/core/policy/window.h"

namespace prewal::core {
namespace {

Mechanism MechanismOf(Mode mode) {
  if (mode == Mode::kFallocate) return Mechanism::kFallocate;
  return mode == Mode::kSparse ? Mechanism::kSparse : Mechanism::kZeros;
}

Reason LastingObjection(Mode mode, const Volume& volume) {
  if (mode == Mode::kOff) return Reason::kOff;
  return mode == Mode::kAuto || volume.forbids_tails() ? volume.objection
                                                       : Reason::kNone;
}

}  // namespace

Segment::Segment(int fd, const struct stat& status,
                 std::shared_ptr<Directory> directory, std::string name,
                 const Config& config)
    : fd_(fd),
      id_(IdOf(status)),
      directory_(std::move(directory)),
      name_(std::move(name)),
      options_(config.options),
      borrows_descriptor_(config.borrows_descriptor),
      volume_(IdentifyVolume(fd)),
      owner_pid_(getpid()),
      file_(fd, MechanismOf(options_.mode), config.allow_fallocate),
      framing_(status.st_size),
      hold_{LastingObjection(options_.mode, volume_), kNever},
      flushed_end_(status.st_size) {
  file_.ResumeAt(status.st_size);
  is_final_ = hold_.reason != Reason::kNone;
}

Errno Segment::Append(std::string_view data) {
  if (data.empty()) return 0;
  const std::lock_guard lock(mutex_);
  if (Errno error = is_parked_ ? Unpark() : 0) return error;

  if (!is_final_ && file_.CatchUp()) SealLocked(Reason::kSealed);

  const bool continues_fragment = framing_.InFragment();
  framing_.Add(data);
  // An unsynced append takes two microseconds, so every call in it shows.
  const bool waits_for_syncs =
      options_.mode == Mode::kAuto && file_.end() > 0 &&
      reported_ == Reason::kRarelySynced && advice_.objection == reported_;
  if (!waits_for_syncs) Reconsider(data.size(), continues_fragment);
  if (continues_fragment) file_.ContinueFragment();

  while (!data.empty()) {
    const Errno error =
        file_.RoomBytes() == 0 ? MakeRoom(data.size()) : WritePiece(&data);
    if (error != 0) {
      // framing_ no longer matches the file.
      StandAside(Reason::kIoError, kNever, error);
      return error;
    }
  }
  return 0;
}

Errno Segment::WritePiece(std::string_view* data) {
  if (!file_.has_tail()) return file_.Write(data);

  last_append_nanos_.store(kernel().NowNanos(), std::memory_order_relaxed);
  if (file_.end() + data->size() > fill_from_) {
    // Zeros that are still on their way here would land on the data.
    const std::lock_guard wait_for_fill(fill_mutex_);
  }
  const Errno error = file_.Write(data);
  if (error != ENOSPC && error != EDQUOT) return error;
  // The space that the tail holds may be all that the write lacks.
  StandAside(Reason::kLowSpace, kNever, error);
  return file_.has_tail() ? error : 0;
}

Errno Segment::Sync(SyncKind kind) {
  std::unique_lock lock(mutex_);
  if (Errno error = Unpark()) return error;
  if (file_.CatchUp()) SealLocked(Reason::kSealed);
  const PaddedFile::SyncPoint point = file_.StartSync();
  const uint64_t flush_bytes = point.end - std::min(point.end, flushed_end_);
  const bool is_first = std::exchange(flushed_end_, point.end) == 0;
  lock.unlock();

  const uint64_t start_nanos = kernel().NowNanos();
  Errno error = SyncFile(fd_, kind);
  const uint64_t end_nanos = kernel().NowNanos();

  // Private syncs hold mutex_, so any that took our error has kept it by now.
  lock.lock();
  error = file_.FinishSync(point, error);
  advice_ = directory_->RecordSync(
      {point.size_bytes != 0, flush_bytes, start_nanos, end_nanos}, is_first);
  if (error != 0) {
    StandAside(Reason::kIoError, kNever, error);
  } else if (IsWindowLow()) {
    Background::Get().Request(shared_from_this());
  }
  return error;
}

Errno Segment::Reserve(uint64_t from, uint64_t to) {
  const std::lock_guard lock(mutex_);
  if (Errno error = Unpark()) return error;
  return file_.ReserveForEngine(from, to);
}

Errno Segment::Truncate(uint64_t size_bytes) {
  const std::lock_guard lock(mutex_);
  if (Errno error = Unpark()) return error;
  if (Errno error = SealLocked(Reason::kSealed)) return error;
  return file_.Truncate(size_bytes);
}

Errno Segment::Seal(Reason reason) {
  const std::lock_guard lock(mutex_);
  return SealLocked(reason);
}

Errno Segment::SealLocked(Reason reason) {
  // A child, whether or not it ran the fork handlers, must not cut off what its
  // parent has written since.
  if (is_closed_ || getpid() != owner_pid_) return 0;
  if (reason != Reason::kNone) Report(reason);
  is_sealed_ = true;
  const Errno error = Trim();
  is_final_ = !file_.has_tail();
  return error;
}

Errno Segment::Close(uint64_t size_bytes) {
  std::unique_lock lock(mutex_);
  Errno error = 0;
  const bool is_owner = getpid() == owner_pid_;
  if (is_owner) {
    error = SealLocked(Reason::kNone);
    const Errno kept_error = file_.TakeKeptError();
    if (error == 0) error = kept_error;
    if (!file_.has_tail() && !borrows_descriptor_) {
      file_.DropReservation(size_bytes);
    }
  }
  // A tail that could not be trimmed is left as a crash would leave it.
  is_closed_ = true;
  if (is_owner && file_.has_tail()) {
    const std::lock_guard wait_for_fill(fill_mutex_);
    LetGo();
  }
  lock.unlock();
  const Errno close_error = RemoveUser();
  return error != 0 ? error : close_error;
}

Errno Segment::RemoveUser() {
  if (--users_ > 0 || borrows_descriptor_) return 0;
  return kernel().Close(fd_) == 0 ? 0 : errno;
}

Errno Segment::Read(uint64_t offset, size_t bytes, char* data,
                    size_t* read_bytes) {
  *read_bytes = 0;
  if (Errno error = EnsureOpen()) return error;
  const uint64_t end = is_final_ ? kNever : file_.end();
  if (offset >= end) return 0;
  return ReadAt(fd_, offset, std::min<uint64_t>(bytes, end - offset), data,
                read_bytes);
}

}  // namespace prewal::core
