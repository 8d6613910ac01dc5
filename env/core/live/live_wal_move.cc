// How a live WAL is replaced by a fresh copy. It is the user's only copy of the
// log, so beside each step stands the loss that it prevents.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/os/names.h"
#include "env/core/os/paths.h"

namespace prewal::core {
namespace {

// A skipped WAL moves after this long, even if its directory is still in use.
constexpr uint64_t kMaxSkippedNanos = 1500 * kMillisecondNanos;

constexpr uint64_t kMoveRetryNanos = kSecondNanos;

// The most that a copy's padding is lengthened to match the file it replaced.
constexpr uint64_t kMaxKeptPaddingBytes = 16 * kMiB;

}  // namespace

bool LiveWal::IsMoveDue() {
  const uint64_t now_nanos = kernel().NowNanos();
  if (!is_writer() || now_nanos < move_retry_nanos_) return false;
  if (file_.is_plain()) {
    if (wants_move_ && !history_->visits.AllowPadding(now_nanos)) {
      StopPadding({Reason::kBeingRead});
    }
    return wants_move_;
  }
  if (IsLasting(reason_) || reason_ == Reason::kPaused) {
    return file_.is_skipped() || readers_.was_opened();
  }
  // The copy is shorter, and some archivers take every size before they open.
  const uint64_t used_nanos = std::max<uint64_t>(directory_opened_at_nanos_,
                                                 history_->visits.last_nanos());
  return file_.is_skipped() &&
         (now_nanos >= used_nanos + kLeftAloneNanos ||
          now_nanos >= skipped_at_nanos_ + kMaxSkippedNanos);
}

Errno LiveWal::CreateCopy(bool is_for_move, FreshCopy* copy) const {
  if (Errno error = copy->Create(ParentOf(name_.Path()))) return error;
  // The engine's preallocation then adjoins the records, as it did.
  if (is_for_move && volume_.needs_dense_files && life_ == Life::kOpen) {
    file_.RestoreReservation(copy->Check().get(), 0);
  }
  return 0;
}

// Fails with ECANCELED if the WAL has changed its file meanwhile.
Errno LiveWal::CopyUnlocked(bool is_for_move, FreshCopy* copy) {
  const FileId id = descriptor().id();
  const CheckedFd fd(descriptor().number(), id);
  if (fd.get() < 0) return EBADF;
  const auto read = [&](uint64_t offset, size_t bytes, char* data) -> Errno {
    // Bytes that are there while the file is not skipped lie before any skip.
    const bool is_skipped = file_.is_skipped();
    if (descriptor().id() != id || !is_writer()) return ECANCELED;
    if (!is_skipped) return ReadExactlyAt(fd.get(), offset, bytes, data);
    const MutexLock lock(&mutex_);
    if (name_.id() != id) return ECANCELED;
    return file_.Read(fd.get(), offset, bytes, data);
  };
  // The disk may have filled since, and the engine needs room too.
  if (!HasFreeRoom(fd.get(), end())) return ENOSPC;
  Errno error = CreateCopy(is_for_move, copy);
  // The second round leaves little for the step that commits wait for.
  for (int round = 0; round < 2 && error == 0; ++round) {
    const uint64_t copied_bytes = copy->end();
    error = copy->CatchUp(read, end(), /*writes_back=*/is_for_move);
    if (error == 0 && is_for_move && copy->end() > copied_bytes) {
      error = SyncFile(copy->Check().get(), SyncKind::kData);
    }
  }
  return error;
}

void LiveWal::MoveInBackground() {
  const FileId id = descriptor().id();
  FreshCopy copy;
  const Errno error = CopyUnlocked(/*is_for_move=*/true, &copy);
  const MutexLock lock(&mutex_);
  NoticeReaders();
  if (!is_writer() || name_.id() != id || (file_.is_plain() && !wants_move_)) {
    return;
  }
  EndMove(error != 0 ? error : SwitchTo(&copy));
}

Errno LiveWal::Move() {
  FreshCopy copy;
  const CheckedFd fd = descriptor().Check();
  struct stat status {};
  // Nothing can be done for a file that the host has closed unseen, and nothing
  // is needed for one that is deleted.
  if (fd.get() < 0 ||
      (StatOf(fd.get(), &status) == 0 && status.st_nlink == 0)) {
    move_retry_nanos_ = kNever;
    move_error_ = 0;
    return 0;
  }
  Errno error = CreateCopy(/*is_for_move=*/true, &copy);
  if (error == 0) error = SwitchTo(&copy);
  EndMove(error);
  return error;
}

Errno LiveWal::MoveUnlessJustFailed() {
  return kernel().NowNanos() < move_retry_nanos_ ? move_error_ : Move();
}

void LiveWal::EndMove(Errno error) {
  const uint64_t now_nanos = kernel().NowNanos();
  const bool was_failing = std::exchange(move_error_, error) != 0;
  move_retry_nanos_ = error == 0 ? 0 : now_nanos + kMoveRetryNanos;
  wants_move_ = false;
  if (error != 0) SetReason({Reason::kCannotMove, error});
  if (reason_ == Reason::kNone) SetReason({Reason::kBeingRead});
  if (error != 0 && !was_failing && !file_.is_plain()) {
    directory_->Note(Severity::kWarning,
                     "cannot replace " + path() +
                         " by a copy without padding: " + ErrnoText(error) +
                         ". Nothing is lost, but the database cannot start a "
                         "new WAL until that works");
  }
  Report();
}

// No append runs meanwhile, and no sync is acknowledged.
Errno LiveWal::SwitchTo(FreshCopy* copy) {
  const MutexLock wait_for_fill(&shared_->fill_mutex);
  const FileId old_id = descriptor().id();
  CheckedFd old = descriptor().Check();
  if (!old.is_duplicate()) return old.get() < 0 ? EBADF : EMFILE;
  const std::string path = name_.Path();
  if (!IsNameOf(path, old_id)) return ENOENT;
  ScopedFd directory;
  if (Errno error = directory.Open(ParentOf(path), O_RDONLY | O_DIRECTORY)) {
    return error;
  }
  // The draft may still be the file that the disk calls the WAL.
  if (name_.durability() == WalName::Durability::kExchanged) {
    if (Errno error = name_.Sync(directory.get())) return error;
  }
  kernel().Unlink(DraftOf(path).c_str());

  // Nobody asked for readers around a write that bypassed us.
  if (file_.is_padded() && file_.WasBypassed(old.get())) file_.Doubt();
  file_.CountBypasses(old.get());
  const auto read = [&](uint64_t offset, size_t bytes, char* data) {
    return file_.Read(old.get(), offset, bytes, data);
  };
  if (Errno error = copy->CatchUp(read, end(), /*writes_back=*/false)) {
    return error;
  }
  // A sync that is under way may reach either file, and a crash or an error may
  // leave the name to either. So both hold every record durably.
  if (file_.unsynced_bytes() > 0) file_.SyncPrivately(old.get());
  Draft draft;
  if (Errno error = copy->Link(path, old.get(), &draft)) return error;
  // Without a journal, only a sync after the link writes the count of links.
  if (Errno error = SyncFile(copy->Check().get(), SyncKind::kDataAndMetadata)) {
    return error;
  }
  lseek(draft.fd.get(), static_cast<off_t>(end()), SEEK_SET);
  // The copy lacks whatever has bypassed us since it caught up.
  if (file_.EndWithBypasses(old.get()) > end()) return EAGAIN;

  const bool was_in_doubt = file_.state() == State::kInDoubt;
  const FedFile left = {
      file_.is_padded() ? FedFile::Kind::kPadded : FedFile::Kind::kFed, old_id,
      end(), std::max(file_.size_bytes(), file_.file_end())};
  if (Errno error =
          name_.PassTo(&draft, path, old.get(), /*is_old_empty=*/false)) {
    return error;
  }
  readers_.FollowMove(std::move(draft.watch));
  if (left.kind == FedFile::Kind::kPadded && !IsLasting(reason_)) {
    history_->policy.Interrupt(Reason::kBeingRead);
  }
  former_size_bytes_ =
      std::min(left.file_end,
               std::max(end(), file_.born_size_bytes()) + kMaxKeptPaddingBytes);
  owes_reservation_ = file_.has_reservation() && reason_ != Reason::kClosed;

  // Until this works, no sync is acknowledged and no newer WAL begins.
  static_cast<void>(name_.Sync(directory.get()));
  // The engine's preallocation lies beyond the old file's end.
  if (file_.has_reservation()) {
    static_cast<void>(Resize(old.get(), left.file_end));
  }
  LeaveToReaders(left, was_in_doubt, {old.ReleaseDuplicate(), old_id});
  WarnOfLostWrite();
  return 0;
}

}  // namespace prewal::core
