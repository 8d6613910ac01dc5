#include "env/core/live/spare.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "env/core/format/log_format.h"
#include "env/core/live/extend.h"
#include "env/core/os/kernel.h"
#include "env/core/policy/pause.h"
#include "env/core/policy/window.h"

namespace prewal::core {

Spare::Spare(std::shared_ptr<Directory> directory, dev_t device,
             uint64_t wal_bytes)
    : directory_(std::move(directory)),
      device_(device),
      wal_bytes_(wal_bytes),
      space_(device) {}

void Spare::KeepPaceWith(uint64_t wal_end, uint64_t flush_bytes) {
  quiet_at_nanos_ = kernel().NowNanos() + kIdleNanos;
  if (Stage unbegun = Stage::kUnbegun; stage_ == unbegun) {
    first_wal_end_ = wal_end - std::min(wal_end, flush_bytes);
    full_end_ = SpareBytes(wal_bytes_, flush_bytes);
    piece_bytes_ = SparePieceBytes(flush_bytes);
    if (Background::Get().Start() == 0 &&
        stage_.compare_exchange_strong(unbegun, Stage::kPreparing)) {
      Background::Get().Watch(shared_from_this());
    }
    // The first sync of a WAL is followed by its directory's, which would have
    // to commit the spare's creation too.
    return;
  }
  // It stays two commits ahead, so that a switch finds it at rest.
  const double share =
      static_cast<double>(wal_end - first_wal_end_ + 2 * flush_bytes) /
      static_cast<double>(wal_bytes_);
  const auto due_bytes = static_cast<uint64_t>(share * full_end_);
  wanted_end_ = std::min(full_end_, RoundUp(due_bytes, piece_bytes_));
  if (is_preparing() && wanted_end_ > tended_end_) {
    Background::Get().Request(this);
  }
}

std::optional<ReadySpare> Spare::Take() {
  // Its creation may be slow, and no commit is to wait for that.
  if (Stage preparing = Stage::kPreparing;
      zeros_end_ == 0 ||
      !stage_.compare_exchange_strong(preparing, Stage::kBeingTaken)) {
    End();
    return std::nullopt;
  }
  const MutexLock lock(&mutex_);
  ReadySpare ready = {LetGo(), full_end_ + kBlockBytes, zeros_end_};
  if (!ready.file.is_created()) return std::nullopt;
  return ready;
}

void Spare::End() {
  if (stage_.exchange(Stage::kOver) == Stage::kPreparing) {
    Background::Get().Request(this);
  }
}

void Spare::Delete() {
  stage_ = Stage::kOver;
  const MutexLock lock(&mutex_);
  LetGo();
}

void Spare::ResetInChild() {
  stage_ = Stage::kOver;
  mutex_.ResetInChild();
  file_ = {};
  space_.Set(0);
}

UnnamedFile Spare::LetGo() {
  stage_ = Stage::kOver;
  space_.Set(0);
  Background::Get().Unwatch(shared_from_this());
  const MutexLock against_fork(&table_mutex);
  return std::move(file_);
}

bool Spare::NeedsWork() {
  return !is_preparing() || kernel().NowNanos() >= quiet_at_nanos_;
}

void Spare::Work() {
  const MutexLock lock(&mutex_);
  const bool has_failed =
      !NeedsWork() && (file_.is_created() ? TendPiece() : Create()) != 0;
  if (stage_ == Stage::kBeingTaken) return;
  if (has_failed || NeedsWork()) {
    LetGo();
  } else if (wanted_end_ > tended_end_) {
    Background::Get().Request(this);
  }
}

Errno Spare::Create() {
  ScopedFd directory;
  if (Errno error =
          directory.Open(directory_->path(), O_RDONLY | O_DIRECTORY)) {
    return error;
  }
  if (IsPaused(directory.get())) return ECANCELED;
  UnnamedFile created;
  if (Errno error = created.Create(directory_->path())) return error;
  {
    const MutexLock against_fork(&table_mutex);
    file_ = std::move(created);
  }
  const CheckedFd fd = file_.Check();
  const uint64_t size_bytes = full_end_ + kBlockBytes;
  if (Errno error = CheckSizeLimit(size_bytes)) return error;
  // It must not take the room that the present WAL will claim as it grows.
  if (space_.TrySet(fd.get(), 2 * size_bytes) != Reason::kNone) return ENOSPC;
  space_.Set(size_bytes);
  // The size moves at once, so no crash can leave a named spare unmarked.
  if (Errno error = Resize(fd.get(), size_bytes)) return error;
  const Errno error = ZeroOnDisk(fd.get(), full_end_);
  if (error == 0) zeros_end_ = full_end_;
  if (!IsUnsupported(error)) return error;
  if (Errno reserve_error = Reserve(fd.get(), 0, full_end_)) {
    return reserve_error;
  }
  return kernel().Fcntl(fd.get(), F_SETFL, O_DIRECT) == 0 ? 0 : errno;
}

Errno Spare::TendPiece() {
  const uint64_t from = tended_end_;
  const uint64_t to = std::min<uint64_t>(wanted_end_, from + piece_bytes_);
  if (to <= from) return 0;
  const CheckedFd fd = file_.Check();
  // The disk may have filled since.
  if (space_.TrySet(fd.get(), space_.bytes()) != Reason::kNone) return ENOSPC;
  tended_end_ = to;
  if (to <= zeros_end_) return 0;
  uint64_t zero_bytes = 0;
  const Errno error = WriteZeros(fd.get(), from, to, kNever, &zero_bytes);
  directory_->counters().zero_bytes += zero_bytes;
  if (error == 0) zeros_end_ = to;
  return error;
}

}  // namespace prewal::core
