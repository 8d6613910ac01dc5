// A live WAL as its engine uses it.

#include "env/core/live/live_wal.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "env/core/live/live_table.h"
#include "env/core/os/kernel.h"
#include "env/core/os/paths.h"
#include "env/core/policy/window.h"

namespace prewal::core {

LiveWal::LiveWal(int fd, const FileId& id, NewWal new_wal,
                 const std::string& path, Config config)
    : config_(std::move(config)),
      directory_(Directory::Containing(path)),
      history_(HistoryOf(directory_, config_)),
      volume_(new_wal.volume ? *new_wal.volume : IdentifyVolume(fd)),
      shared_(std::move(new_wal.state)),
      mutex_(shared_->mutex),
      file_(shared_->file),
      name_((directory_->path() + "/").append(NameOf(path)), fd, id,
            &shared_->name, &file_),
      readers_(std::move(new_wal.watch)),
      fed_files_(&shared_->fed_files),
      space_(id.first),
      pid_(getpid()),
      last_sync_end_(end()) {
  const MutexLock lock(&mutex_);
  // Otherwise a parent or a child has been first, since the file was opened.
  if (shared_->turn != 0) return;
  turn_ = ++shared_->turn;
  framing_ = Framing(end());
}

Errno LiveWal::Finish(Errno error) {
  directory_->DeliverNotes(config_.sink);
  return error;
}

// For a second thread, or a signal handler. We have lost track of the records.
Errno LiveWal::AppendAgain(std::string_view* data) {
  if (Errno error = Seal(Reason::kOtherUse)) return error;
  // A handler that exits has LevelDB flush the buffer that it was flushing. A
  // log that held those bytes twice would not open.
  if (pthread_equal(appending_thread_, pthread_self()) != 0 &&
      data->data() == appender_.data.data() &&
      data->size() >= appender_.data.size()) {
    data->remove_prefix(
        std::min(file_.EndWithBypasses(descriptor().number()) - appender_.from,
                 appender_.data.size()));
  }
  const Errno error = file_.Write(descriptor().number(), kNever, data);
  if (Mutex::IsAnyHeldByThisThread()) return error;
  const MutexLock lock(&mutex_);
  Feed(descriptor().number());
  return error;
}

Errno LiveWal::AppendUnderLock(std::string_view* data) {
  if (Mutex::IsAnyHeldByThisThread()) {
    return file_.Write(descriptor().number(), kNever, data);
  }
  Inheritance inheritance;
  if (Errno error = end() == 0 ? BeginLog(*data, &inheritance) : 0)
    return error;
  const MutexLock lock(&mutex_);
  if (is_closed()) return EBADF;
  if (Errno error = TakeOver()) return error;
  rank_ = Rank::kNewest;
  NoticeBypass();
  const bool continues_fragment = framing_.InFragment();
  is_between_records_ = !framing_.InRecord();
  framing_.Add(*data);
  if (inheritance.wal_bytes != 0 || inheritance.spare) Inherit(inheritance);
  if (!IsLasting(reason_)) Reconsider(data->size(), continues_fragment);
  if (continues_fragment) file_.ContinueFragment();
  const std::string_view whole = *data;
  Errno error = 0;
  while (!data->empty() && error == 0) error = WritePiece(data);
  is_between_records_ = error == 0 && !framing_.InRecord();
  if (error != 0) {
    StopPadding({Reason::kIoError, error});
  } else if (file_.state() == State::kInDoubt && is_between_records_) {
    // The reader is to learn of it before the write is acknowledged.
    file_.KeepError(MoveUnlessJustFailed());
  }
  Feed(descriptor().number(), error == 0 ? whole : std::string_view());
  CheckInvariants();
  return error;
}

Errno LiveWal::WritePiece(std::string_view* data) {
  if (file_.is_padded()) {
    const uint64_t now_nanos = kernel().NowNanos();
    trim_at_nanos_ = now_nanos + kIdleNanos;
    if (end() + data->size() > fill_from_) {
      // Zeros that are still on their way here would land on the data.
      const MutexLock wait_for_fill(&shared_->fill_mutex);
      fill_from_ = kNever;
      waited_nanos_ += kernel().NowNanos() - now_nanos;
    }
    file_.CacheLastPage(descriptor().number(), data->size());
    NoticeReadersJustNow();
    if (file_.state() == State::kLeftToReader && is_between_records_) {
      const size_t bytes = data->size();
      const Errno error = Skip(data);
      if (error != 0 || data->size() < bytes) return error;
    }
  } else if (file_.is_skipped() &&
             CheckSizeLimit(file_.file_end() + data->size()) != 0) {
    // The skip must not bring on a SIGXFSZ that stock would not get.
    if (Errno error = Move()) return error;
  }
  const uint64_t room_bytes = file_.RoomBytes();
  if (room_bytes == 0) return MakeRoom(data->size());

  const uint64_t from = end();
  const Errno error = file_.Write(descriptor().number(), room_bytes, data);
  if (end() > from) is_between_records_ = false;
  if (!file_.is_padded()) return error;
  NoticeDoubt(from);
  if (error != ENOSPC && error != EDQUOT) return error;
  // The space that the padding holds may be all that the write lacks.
  StopPadding({Reason::kLowSpace, error});
  return file_.is_padded() ? error : 0;
}

Errno LiveWal::MakeRoom(uint64_t append_bytes) {
  const Advice advice = history_->policy.Advise(kernel().NowNanos());
  const uint64_t wanted_end = end() + std::min(append_bytes, kMaxUnsyncedBytes);
  if (file_.is_padded() && wanted_end + kBlockBytes > file_.size_bytes()) {
    // The writer has outrun the background.
    const Objection refusal = Grow(Window(advice, wanted_end).NewSizeBytes());
    if (refusal) StopPadding(refusal);
    // The padding is a reader's, and too short for the rest of this record.
    if (refusal && file_.is_padded() && readers_.was_opened()) {
      const Errno error = Move();
      if (error != 0 || file_.is_padded()) return error != 0 ? error : ENOSPC;
    }
  }
  if (file_.RoomBytes() > 0) return 0;

  // The engine hears of a failure at its next sync, as it would without us.
  const Errno error = file_.SyncPrivately(descriptor().Check().get());
  if (error != 0) StopPadding({Reason::kIoError, error});
  RequestFillIfLow(advice);
  if (file_.RoomBytes() > 0) return 0;
  return error != 0 ? error : EIO;
}

// An ordinary sync makes no system call but its own.
Errno LiveWal::Sync(SyncKind kind) {
  const int fd = descriptor().number();
  if (Mutex::IsAnyHeldByThisThread()) return SyncFile(fd, kind);
  PaddedFile::SyncPoint point{};
  SyncRecord record;
  bool is_repeated = false;
  std::optional<FileId> named_id;  // If this sync is to commit its name.
  {
    const BriefLock lock(&mutex_);
    if (is_closed()) return EBADF;
    // With no append since the last sync, the writes may have gone elsewhere.
    if (!is_owner() || (!file_.is_plain() && last_sync_end_ == end())) {
      const SignalBlock for_io;
      if (Errno error = is_owner() ? 0 : FollowMove()) return error;
      if (!file_.is_plain()) NoticeBypass();
    }
    point = file_.StartSync();
    record.presized = point.size_bytes != 0;
    record.is_slowed_by_spare =
        spare_ && spare_->is_preparing() && point.end > file_.spare_end();
    record.waited_nanos = std::exchange(waited_nanos_, 0);
    const uint64_t sync_end = last_sync_end_.exchange(point.end);
    record.flush_bytes = point.end - std::min(point.end, sync_end);
    is_repeated = sync_end != 0;
    if (name_.durability() != WalName::Durability::kDurable &&
        volume_.has_ordered_journal) {
      named_id = name_.id();
    }
  }
  record.start_nanos = kernel().NowNanos();
  Errno error = SyncFile(fd, named_id ? SyncKind::kDataAndMetadata : kind);
  record.end_nanos = kernel().NowNanos();
  directory_->RecordSync(record, is_repeated);
  history_->visits.CountSync();
  {
    // Private syncs hold mutex_, so any that took our error has kept it by now.
    // So does a move, which makes all before it durable in both files.
    const BriefLock lock(&mutex_);
    if (error == 0 && named_id) name_.NoteCommitted(*named_id);
    if (error == 0 && name_.durability() != WalName::Durability::kDurable) {
      const SignalBlock for_io;
      error = name_.SyncIfNeeded();
    }
    error = file_.FinishSync(point, error);
    if (error != 0) {
      const SignalBlock for_io;
      StopPadding({Reason::kIoError, error});
    }
    if (record.flush_bytes > 0) LearnFrom(record);
  }
  return Finish(error);
}

// No handler may run under the policy's lock while the worker tends another
// WAL of the database: it could wait for that one's lock, against their order.
// The worker needs no policy for an older WAL once this one has a record.
void LiveWal::LearnFrom(const SyncRecord& sync) {
  std::optional<SignalBlock> beside_a_newer_wal;
  if (rank_ != Rank::kNewest || reason_ == Reason::kClosed)
    beside_a_newer_wal.emplace();
  const Advice advice = history_->policy.RecordSync(sync);
  RequestFillIfLow(advice);
  TendSpare(sync, advice);
}

Errno LiveWal::Reserve(uint64_t offset, uint64_t bytes) {
  if (Mutex::IsAnyHeldByThisThread()) return 0;
  const MutexLock lock(&mutex_);
  if (is_closed()) return EBADF;
  if (Errno error = TakeOver()) return error;
  return file_.ReserveForEngine(descriptor().number(), offset, offset + bytes);
}

Errno LiveWal::Truncate(uint64_t size_bytes) {
  if (Mutex::IsAnyHeldByThisThread()) return EDEADLK;
  if (Errno error = Seal(Reason::kOtherUse)) return error;
  const MutexLock lock(&mutex_);
  if (is_closed()) return EBADF;
  if (!file_.is_plain()) return ENOENT;
  // A reader's file cannot take other bytes in place of those that it has.
  if (size_bytes < end()) fed_files_.Clear();
  return file_.Truncate(descriptor().Check().get(), size_bytes);
}

Errno LiveWal::Read(uint64_t offset, size_t bytes, char* data,
                    size_t* read_bytes) {
  *read_bytes = 0;
  const uint64_t limit = ReadableBytes();
  if (offset >= limit) return 0;
  bytes = std::min<uint64_t>(bytes, limit - offset);
  // These bytes lie before any later skip, and each later file has them too.
  if (!file_.is_skipped() && is_owner()) {
    return ReadAt(descriptor().number(), offset, bytes, data, read_bytes);
  }
  if (Mutex::IsAnyHeldByThisThread()) return EDEADLK;
  const MutexLock lock(&mutex_);
  if (Errno error = is_owner() ? 0 : FollowMove()) return error;
  if (!file_.is_skipped()) {
    return ReadAt(descriptor().number(), offset, bytes, data, read_bytes);
  }
  const Errno error = file_.Read(descriptor().number(), offset, bytes, data);
  if (error == 0) *read_bytes = bytes;
  return error;
}

uint64_t LiveWal::ReadableBytes() {
  if (is_sealed() && is_owner()) return kNever;
  const uint64_t known_end = end();
  if (OffsetOf(descriptor().number()) == known_end || !is_owner() ||
      Mutex::IsAnyHeldByThisThread()) {
    return known_end;
  }
  // The offset also counts what has bypassed us. Once the host has closed the
  // descriptor unseen, only the real size does.
  const MutexLock lock(&mutex_);
  const CheckedFd fd = descriptor().Check();
  return fd.get() < 0 && file_.is_plain() ? kNever
                                          : file_.EndWithBypasses(fd.get());
}

Errno LiveWal::TellSize(uint64_t* size_bytes) {
  *size_bytes = ReadableBytes();
  if (!file_.is_skipped() || Mutex::IsAnyHeldByThisThread()) return 0;
  // Whoever copied so many bytes of a skipped file would miss its last records.
  const MutexLock lock(&mutex_);
  return is_writer() && file_.is_skipped() ? MoveUnlessJustFailed() : 0;
}

Errno LiveWal::Seal(Reason reason, Errno cause) {
  // A child that merely closes or exits must neither wait for its parent's I/O,
  // nor touch a file that a restarted writer may have by now.
  return reason == Reason::kClosed && !is_owner()
             ? 0
             : SealAsOwner({reason, cause});
}

Errno LiveWal::SealAsOwner(const Objection& why) {
  if (Mutex::IsAnyHeldByThisThread() || getpid() != pid_) return 0;
  Errno error = 0;
  {
    const MutexLock lock(&mutex_);
    if (is_closed()) return 0;
    error = TakeOver();
    if (error == 0) error = StopPadding(why);
    if (error == 0) error = SyncTrim();
    // A later WAL may record this one's size, which only the new file has.
    if (error == 0 && name_.durability() == WalName::Durability::kExchanged) {
      error = name_.SyncIfNeeded();
    }
  }
  directory_->DeliverNotesUnasked();
  return error;
}

Errno LiveWal::CloseAsOwner(uint64_t size_bytes) {
  // Padding that cannot be removed is left as a crash would leave it.
  const Errno error = Seal(Reason::kClosed);
  const MutexLock lock(&mutex_);
  if (mutex_.is_borrowed()) {
    // The interrupted sync still holds the lock, whose memory must stay.
    static auto* const kept = new std::shared_ptr<LiveWal>;
    *kept = shared_from_this();
  }
  const CheckedFd fd = descriptor().Check();
  Feed(fd.get());
  life_ = Life::kClosed;
  if (!is_owner()) return error;
  if (!config_.borrows_descriptor && file_.has_reservation() &&
      file_.is_plain()) {
    const MutexLock wait_for_reservation(&shared_->fill_mutex);
    static_cast<void>(file_.Truncate(fd.get(), std::min(size_bytes, end())));
  }
  const Errno kept_error = file_.TakeKeptError();
  return error != 0 ? error : kept_error;
}

Errno LiveWal::Close(uint64_t size_bytes) {
  if (Life open = Life::kOpen;
      Mutex::IsAnyHeldByThisThread() ||
      !life_.compare_exchange_strong(open, Life::kClosing)) {
    return 0;
  }
  const bool was_owned = turn_ != kNever && getpid() == pid_;
  if (was_owned) HandOver();
  // A parent also waits here for its own background to leave the WAL.
  const Errno error = was_owned ? CloseAsOwner(size_bytes) : 0;
  life_ = Life::kClosed;
  // From now on, whoever takes mutex_ leaves these alone.
  fed_files_.CloseDescriptors();
  readers_.Stop();
  space_.Set(0);
  Background::Get().Unwatch(shared_from_this());
  // Readers and fork must find it for as long as it is padded or locked.
  const bool was_last = RemoveLive(*this);
  if (was_owned) EndWork(was_last);
  const Errno close_error = RemoveUser();
  if (was_last && was_owned)
    directory_->Close(/*is_certain=*/!config_.borrows_descriptor);
  return Finish(error != 0 ? error : close_error);
}

Errno LiveWal::RemoveUser() {
  return --users_ > 0 || config_.borrows_descriptor
             ? 0
             : name_.descriptor().Close();
}

}  // namespace prewal::core
