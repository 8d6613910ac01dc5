// A live WAL as its engine and its process use it.

#include "env/core/live/live_wal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "env/core/crashed/leftover.h"
#include "env/core/live/live_table.h"
#include "env/core/os/kernel.h"
#include "env/core/policy/window.h"
#include "env/core/report/metrics_file.h"

namespace prewal::core {
namespace {

// In place of a descriptor, in a forked child that has not used it yet.
constexpr int kLeftToParent = -2;

Mechanism MechanismOf(Mode mode) {
  if (mode == Mode::kFallocate) return Mechanism::kFallocate;
  return mode == Mode::kSparse ? Mechanism::kSparse : Mechanism::kZeros;
}

}  // namespace

LiveWal::LiveWal(int fd, const struct stat& status, const std::string& path,
                 Config config)
    : config_(std::move(config)),
      name_(path.substr(path.rfind('/') + 1)),
      directory_(Directory::Containing(path)),
      policy_(PolicyOf(directory_, config_)),
      volume_(IdentifyVolume(fd)),
      descriptors_(fd, IdOf(status)),
      flushed_end_(status.st_size),
      file_(&descriptors_, status.st_size, MechanismOf(config_.options.mode),
            config_.allow_fallocate),
      framing_(status.st_size),
      owner_pid_(getpid()) {}

Errno LiveWal::Finish(Errno error) {
  directory_->DeliverNotes(config_.sink);
  return error;
}

Errno LiveWal::Append(std::string_view* data) {
  if (data->empty()) return 0;
  if (Errno error = ReopenInChild()) return error;
  if (is_appending_.exchange(true)) {
    // A second thread, or a signal handler. We have lost track of the records.
    const Errno error = Seal(Reason::kSealed);
    return error != 0 ? error : file_.Write(kNever, data);
  }
  const bool needs_lock = appends_need_lock_;
  const Errno error = needs_lock ? AppendUnderLock(data) : AppendPlainly(data);
  is_appending_.store(false, std::memory_order_release);
  return needs_lock ? Finish(error) : error;
}

// An unsynced append takes two microseconds, so every call in it shows.
Errno LiveWal::AppendPlainly(std::string_view* data) {
  if (!is_final_) framing_.Add(*data);
  const Errno error = file_.Write(kNever, data);
  if (error != 0) static_cast<void>(Seal(Reason::kIoError, error));
  return error;
}

Errno LiveWal::AppendUnderLock(std::string_view* data) {
  if (Mutex::IsAnyHeldByThisThread()) return file_.Write(kNever, data);
  if (Errno error = end() == 0 ? SealOlderWals(*directory_, name_) : 0)
    return error;
  const MutexLock lock(&mutex_);
  if (std::holds_alternative<Closed>(state_)) return EBADF;
  NoticeBypass();
  const bool continues_fragment = framing_.InFragment();
  if (!is_final_) {
    framing_.Add(*data);
    Reconsider(data->size(), continues_fragment);
  }
  if (continues_fragment) file_.ContinueFragment();
  while (!data->empty()) {
    const Errno error =
        file_.RoomBytes() == 0 ? MakeRoom(data->size()) : WritePiece(data);
    if (error != 0) {
      Apply(Objection{Reason::kIoError, error});
      return error;
    }
  }
  // In `auto`, nothing but a sync can make a tail worth having.
  appends_need_lock_ =
      file_.RoomBytes() != kNever ||
      !(is_final_ || (config_.options.mode == Mode::kAuto &&
                      framing_.content() == Framing::Content::kLog));
  return 0;
}

Errno LiveWal::WritePiece(std::string_view* data) {
  if (const auto* presized = std::get_if<Presized>(&state_)) {
    const uint64_t now_nanos = kernel().NowNanos();
    trim_due_nanos_ = now_nanos + kIdleNanos;
    if (end() + data->size() > presized->fill_from) {
      // Zeros that are still on their way here would land on the data.
      const MutexLock wait_for_fill(&fill_mutex_);
      Apply(FillEnded{});
      waited_nanos_ += kernel().NowNanos() - now_nanos;
    }
  }
  const Errno error = file_.Write(file_.RoomBytes(), data);
  if (!file_.has_tail() || (error != ENOSPC && error != EDQUOT)) return error;
  // The space that the tail holds may be all that the write lacks.
  Apply(Objection{Reason::kLowSpace, error});
  return file_.has_tail() ? error : 0;
}

Errno LiveWal::MakeRoom(uint64_t append_bytes) {
  const Advice advice = policy_->Advise(kernel().NowNanos());
  const uint64_t wanted_end = end() + std::min(append_bytes, kMaxUnsyncedBytes);
  if (file_.has_tail() && wanted_end + kBlockBytes > file_.size_bytes()) {
    // The writer has outrun the background.
    Objection refusal;
    {
      const MutexLock lock(&fill_mutex_);
      refusal = Grow(Window(advice, wanted_end).NewSizeBytes());
    }
    if (refusal.reason != Reason::kNone) Apply(refusal);
  }
  if (file_.RoomBytes() > 0) return 0;

  // The engine hears of a failure at its next sync, as it would without us.
  const Errno error = file_.SyncPrivately();
  if (error != 0) Apply(Objection{Reason::kIoError, error});
  RequestFillIfLow(advice);
  if (file_.RoomBytes() > 0) return 0;
  return error != 0 ? error : EIO;
}

Errno LiveWal::Sync(SyncKind kind) {
  if (Errno error = ReopenInChild()) return error;
  const int fd = descriptors_.engines();
  if (Mutex::IsAnyHeldByThisThread()) return SyncFile(fd, kind);
  MetricsFile::TakeOverIfOrphaned();
  PaddedFile::SyncPoint point{};
  SyncRecord record;
  {
    const MutexLock lock(&mutex_);
    if (std::holds_alternative<Closed>(state_)) return EBADF;
    if (file_.has_tail()) NoticeBypass();
    point = file_.StartSync();
    record.waited_nanos = std::exchange(waited_nanos_, 0);
    record.flush_bytes = point.end - std::min(point.end, flushed_end_);
    if (std::exchange(flushed_end_, point.end) != 0) directory_->Reveal();
  }
  record.presized = point.size_bytes != 0;
  record.start_nanos = kernel().NowNanos();
  Errno error = SyncFile(fd, kind);
  record.end_nanos = kernel().NowNanos();
  directory_->counters().AddSync(record);
  directory_->ReleaseNotes(record.end_nanos);
  {
    // Private syncs hold mutex_, so any that took our error has kept it by now.
    const MutexLock lock(&mutex_);
    error = file_.FinishSync(point, error);
    if (error != 0) Apply(Objection{Reason::kIoError, error});
    RequestFillIfLow(policy_->RecordSync(record));
    if (!is_final_) appends_need_lock_ = true;
  }
  return Finish(error);
}

Errno LiveWal::Reserve(uint64_t offset, uint64_t bytes) {
  if (Errno error = ReopenInChild()) return error;
  if (Mutex::IsAnyHeldByThisThread()) return 0;
  const MutexLock lock(&mutex_);
  if (std::holds_alternative<Closed>(state_)) return EBADF;
  return file_.ReserveForEngine(offset, offset + bytes);
}

Errno LiveWal::Truncate(uint64_t size_bytes) {
  if (Mutex::IsAnyHeldByThisThread()) return EDEADLK;
  if (Errno error = ReopenInChild()) return error;
  if (Errno error = Seal(Reason::kSealed)) return error;
  const MutexLock lock(&mutex_);
  if (std::holds_alternative<Closed>(state_)) return EBADF;
  return file_.Truncate(size_bytes);
}

Errno LiveWal::Read(uint64_t offset, size_t bytes, char* data,
                    size_t* read_bytes) {
  *read_bytes = 0;
  if (Errno error = ReopenInChild()) return error;
  const uint64_t limit = ReadableBytes();
  if (offset >= limit) return 0;
  return ReadAt(descriptors_.engines(), offset,
                std::min<uint64_t>(bytes, limit - offset), data, read_bytes);
}

int LiveWal::OpenDescriptor() {
  return ReopenInChild() == 0 ? descriptors_.engines() : -1;
}

uint64_t LiveWal::ReadableBytes() const {
  if (is_final_) return kNever;
  // The offset also counts what has bypassed us, and what a child has appended.
  // Once the host has closed the descriptor unseen, only the real size does.
  const int fd = descriptors_.Checked();
  return fd < 0 && !file_.has_tail() ? kNever : std::max(end(), OffsetOf(fd));
}

Errno LiveWal::Seal(Reason reason, Errno cause) {
  // A child, whether or not it ran the fork handlers, must not cut off what its
  // parent has written since.
  if (getpid() != owner_pid_ || Mutex::IsAnyHeldByThisThread()) return 0;
  Errno error = 0;
  {
    const MutexLock lock(&mutex_);
    error = Apply(Objection{reason, cause});
    if (error == 0 && file_.has_unsynced_trim()) error = file_.SyncPrivately();
  }
  directory_->DeliverNotesUnasked();
  return error;
}

Errno LiveWal::Close(uint64_t size_bytes) {
  if (Mutex::IsAnyHeldByThisThread()) return 0;
  Errno error = Seal(Reason::kClosed);
  {
    const MutexLock lock(&mutex_);
    if (std::holds_alternative<Closed>(state_)) return 0;
    const Errno kept_error = file_.TakeKeptError();
    if (error == 0) error = kept_error;
    if (getpid() == owner_pid_ && !config_.borrows_descriptor &&
        file_.has_reservation() && !file_.has_tail()) {
      static_cast<void>(file_.Truncate(std::min(size_bytes, end())));
    }
    Apply(Closing{});
    appends_need_lock_ = true;
  }
  // Readers and fork must find it for as long as it has a tail or is locked.
  const bool was_last = RemoveLive(*this);
  const Errno close_error = RemoveUser();
  if (was_last) directory_->Close(/*is_certain=*/!config_.borrows_descriptor);
  return Finish(error != 0 ? error : close_error);
}

Errno LiveWal::RemoveUser() {
  if (--users_ > 0 || config_.borrows_descriptor) return 0;
  const int fd = descriptors_.ExchangeEngines(-1);
  return !descriptors_.IsTheWal(fd) || kernel().Close(fd) == 0 ? 0 : errno;
}

// If the parent then exits, as a daemon's does, nobody would guard a tail.
void LiveWal::PrepareForFork() {
  if (is_final_ || getpid() != owner_pid_) return;
  const MutexLock lock(&mutex_);
  // Otherwise a child that writes has to open the file, which the lease
  // notices.
  if (config_.borrows_descriptor || !config_.options.guard_readers) {
    children_.Expect();
  }
  if (!config_.borrows_descriptor) file_.ExpectOtherWriters();
  if (file_.has_tail()) Apply(Objection{Reason::kForked});
}

// A child that shared a lease would keep it after a killed parent, and hold up
// the restart. It gives up a descriptor of ours; while it has the engine's, the
// parent takes no lease.
void LiveWal::SealInChild() {
  mutex_.ResetInChild();
  fill_mutex_.ResetInChild();
  policy_->ResetInChild();
  if (!config_.borrows_descriptor) directory_->ForgetSinkInChild();
  if (is_final_.exchange(true)) return;
  state_ = Sealed{{Reason::kForked}};
  descriptors_.CloseDuplicate();
  if (config_.borrows_descriptor) return;
  const int fd = descriptors_.ExchangeEngines(kLeftToParent);
  if (descriptors_.IsTheWal(fd)) close(fd);
}

Errno LiveWal::ReopenInChild() {
  if (descriptors_.engines() != kLeftToParent) return 0;
  const std::string path = directory_->path() + "/" + name_;
  ScopedFd file;
  struct stat status {};
  if (Errno error = file.Open(path, O_RDWR | O_APPEND)) return error;
  if (Errno error = StatOf(file.get(), &status)) return error;
  if (IdOf(status) != descriptors_.id()) return ENOENT;
  if (static_cast<uint64_t>(status.st_size) != end()) {
    // The parent went on writing. A tail that our open did not make it trim
    // means that it has died; without a lease there is no telling.
    if (!config_.options.guard_readers) return EBUSY;
    if (Errno error = TrimLeftover(path)) return error;
    if (Errno error = StatOf(file.get(), &status)) return error;
  }
  const MutexLock lock(&mutex_);
  if (descriptors_.engines() != kLeftToParent) return 0;
  lseek(file.get(), status.st_size, SEEK_SET);
  file_.ResumeAt(status.st_size);
  owner_pid_ = getpid();
  descriptors_.ExchangeEngines(file.Release());
  return 0;
}

}  // namespace prewal::core
