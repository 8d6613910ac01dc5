// How a live WAL is replaced by a fresh copy. It is the user's only copy of the
// log, so beside each step stands the loss that it prevents.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/os/names.h"

namespace prewal::core {
namespace {

// A skipped WAL moves after this long, even if its directory is still in use.
constexpr uint64_t kMaxSkippedNanos = 1500 * kMillisecondNanos;

constexpr uint64_t kMoveRetryNanos = kSecondNanos;

// The most that a file's next tail is lengthened to match the one it replaced.
constexpr uint64_t kMaxKeptTailBytes = 16 * kMiB;

}  // namespace

// The directory may have been renamed since the WAL was created.
std::string LiveWal::PathOf(int fd) const {
  std::string path = WalPathOf(fd);
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? path
                                           : directory_->path() + "/" + name_;
}

bool LiveWal::IsMoveDue() {
  const uint64_t now_nanos = kernel().NowNanos();
  if (!is_owner() || is_closed_ || now_nanos < move_retry_nanos_) return false;
  if (file_.is_plain()) {
    if (wants_move_ && !history_->visits.AllowPadding(now_nanos)) {
      Object({Reason::kBeingRead});
    }
    return wants_move_;
  }
  if (IsLasting(objection_.reason) || objection_.reason == Reason::kPaused) {
    return file_.is_skipped() || was_opened_;
  }
  // The copy is shorter, and some archivers take every size before they open.
  const uint64_t used_nanos =
      std::max<uint64_t>(listed_nanos_, history_->visits.last_nanos());
  return file_.is_skipped() && (now_nanos >= used_nanos + kLeftAloneNanos ||
                                now_nanos >= skipped_nanos_ + kMaxSkippedNanos);
}

// The engine's preallocation then adjoins the records, as it did.
void LiveWal::ReserveIfDense(const FreshCopy& copy) const {
  if (volume_.needs_dense_files && !is_closing_) {
    file_.RestoreReservation(copy.Check().get(), 0);
  }
}

// Fails with ECANCELED if the WAL has changed its file meanwhile.
Errno LiveWal::CopyUnlocked(bool is_for_move, FreshCopy* copy) {
  const FileId id = descriptor_.id();
  const CheckedFd fd(descriptor_.number(), id);
  if (fd.get() < 0) return EBADF;
  const auto read = [&](uint64_t offset, size_t bytes, char* data) -> Errno {
    // Bytes that are there while the file is not skipped lie before any skip.
    const bool is_skipped = file_.is_skipped();
    if (descriptor_.id() != id || !is_owner() || is_closed_) return ECANCELED;
    if (!is_skipped) return ReadExactlyAt(fd.get(), offset, bytes, data);
    const MutexLock lock(&mutex_);
    if (shared_->id != id) return ECANCELED;
    return file_.Read(fd.get(), offset, bytes, data);
  };
  // The disk may have filled since the tail began, and the engine needs room
  // too.
  if (!HasSpareRoom(fd.get(), end())) return ENOSPC;
  Errno error = copy->Create(ParentOf(PathOf(fd.get())));
  if (error == 0 && is_for_move) ReserveIfDense(*copy);
  // The second round leaves little for the step that commits wait for.
  for (int round = 0; round < 2 && error == 0; ++round) {
    const uint64_t copied_bytes = copy->end();
    error = copy->CatchUp(read, end(), /*writes_back=*/is_for_move);
    if (error == 0 && is_for_move && copy->end() > copied_bytes) {
      error = copy->Sync();
    }
  }
  return error;
}

void LiveWal::MoveInBackground() {
  const FileId id = descriptor_.id();
  FreshCopy copy;
  const Errno error = CopyUnlocked(/*is_for_move=*/true, &copy);
  const MutexLock lock(&mutex_);
  NoticeReaders();
  if (!is_owner() || is_closed_ || shared_->id != id ||
      (file_.is_plain() && !wants_move_)) {
    return;
  }
  EndMove(error != 0 ? error : SwitchTo(&copy));
}

Errno LiveWal::Move() {
  FreshCopy copy;
  const CheckedFd fd = descriptor_.Check();
  struct stat status {};
  // Nothing can be done for a file that the host has closed unseen, and nothing
  // is needed for one that is deleted.
  if (fd.get() < 0 ||
      (StatOf(fd.get(), &status) == 0 && status.st_nlink == 0)) {
    move_retry_nanos_ = kNever;
    move_error_ = 0;
    return 0;
  }
  Errno error = copy.Create(ParentOf(PathOf(fd.get())));
  if (error == 0) ReserveIfDense(copy);
  if (error == 0) error = SwitchTo(&copy);
  EndMove(error);
  return error;
}

void LiveWal::EndMove(Errno error) {
  const uint64_t now_nanos = kernel().NowNanos();
  const bool was_failing = std::exchange(move_error_, error) != 0;
  move_retry_nanos_ = error == 0 ? 0 : now_nanos + kMoveRetryNanos;
  wants_move_ = false;
  if (error != 0 && !IsLasting(objection_.reason)) {
    objection_ = {Reason::kCannotMove, error};
    retry_nanos_ = now_nanos + Describe(objection_.reason).retry_nanos;
  } else if (objection_.reason == Reason::kNone) {
    objection_ = {Reason::kBeingRead};
  }
  if (error != 0 && !was_failing && !file_.is_plain()) {
    directory_->Note(Severity::kWarning,
                     "cannot replace " + directory_->path() + "/" + name_ +
                         " by a copy without padding: " + ErrnoText(error) +
                         ". Nothing is lost, but the database cannot start a "
                         "new WAL until that works");
  }
  Publish();
}

// No append runs meanwhile, and no sync is acknowledged.
Errno LiveWal::SwitchTo(FreshCopy* copy) {
  const MutexLock wait_for_fill(&shared_->fill_mutex);
  const FileId old_id = descriptor_.id();
  CheckedFd old = descriptor_.Check();
  if (!old.is_duplicate()) return old.get() < 0 ? EBADF : EMFILE;
  const std::string path = PathOf(old.get());
  const std::string draft = DraftOf(path);
  if (!IsNameOf(path, old_id)) return ENOENT;
  ScopedFd directory;
  if (Errno error = directory.Open(ParentOf(path), O_RDONLY | O_DIRECTORY)) {
    return error;
  }
  // The draft's name may still be that of the file which the disk calls the
  // WAL.
  if (Errno error = shared_->has_draft ? SyncName(directory.get()) : 0) {
    return error;
  }
  kernel().Unlink(draft.c_str());

  // Nobody asked for readers around a write that bypassed us.
  if (file_.has_tail() && file_.WasBypassed(old.get())) {
    shared_->is_in_doubt = true;
  }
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
  ScopedFd fresh;
  if (Errno error = copy->Name(draft, old.get(), &fresh)) return error;
  // Our own opens lie behind us. Without a watch it counts as opened.
  auto watch = std::make_unique<OpenWatch>();
  static_cast<void>(watch->Start(draft));

  // The descriptor changes first, since that can be undone. A plain rename
  // would free the old file before the new name is durable, and ext4 without a
  // journal then loses both.
  shared_->next_id = copy->id();
  // The copy lacks whatever has bypassed us since it caught up.
  Errno error = file_.EndWithBypasses(old.get()) > end()
                    ? EAGAIN
                    : descriptor_.Replace(fresh.get(), copy->id());
  if (error == 0 && (error = Exchange(draft, path)) != 0) {
    static_cast<void>(descriptor_.Replace(old.get(), old_id));
  }
  if (error != 0) {
    descriptor_.ForgetFormer(copy->id());
    shared_->next_id = {};
    kernel().Unlink(draft.c_str());
    return error;
  }
  if (file_.WasBypassed(old.get())) file_.FearLoss();
  // A program that inherited the descriptor cannot follow. Its writes must fail
  // rather than go to a file that is no longer the WAL.
  SeekToLimit(old.get());
  const FedFile left = {
      file_.has_tail() ? FedFile::Kind::kPadded : FedFile::Kind::kFed, old_id,
      end(), std::max(file_.size_bytes(), file_.file_end())};
  if (file_.has_tail() && !IsLasting(objection_.reason)) {
    history_->policy.Interrupt(Reason::kBeingRead);
  }
  file_.Moved();
  NoteRenamed();
  wal_watch_ = std::move(watch);
  was_opened_ = must_skip_ = false;
  unopened_nanos_ = own_open_nanos_ = 0;
  former_size_bytes_ = std::min(
      left.file_end, std::max(end(), born_size_bytes_) + kMaxKeptTailBytes);
  spare_end_ = 0;
  owes_reservation_ =
      file_.has_reservation() && objection_.reason != Reason::kClosed;

  // Until this works, no sync is acknowledged and no seal succeeds.
  SyncName(directory.get());
  // The engine's preallocation lies beyond the old file's end.
  if (file_.has_reservation())
    static_cast<void>(Resize(old.get(), left.file_end));
  LeaveToReaders(left, old.ReleaseDuplicate());
  WarnOfLostWrite();
  return 0;
}

void LiveWal::NoteRenamed() {
  shared_->has_unsynced_name = shared_->has_draft = true;
  NoteNewId();
}

void LiveWal::NoteNewId() {
  shared_->id = shared_->next_id;
  // A process that dies here must leave its heir one of the two.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  shared_->next_id = {};
}

Errno LiveWal::SyncName(int directory_fd) {
  if (Errno error = SyncFile(directory_fd, SyncKind::kDataAndMetadata)) {
    // A second try may succeed without having written anything.
    file_.KeepError(error);
    return error;
  }
  shared_->has_unsynced_name = false;
  // Only now may the old file's blocks be used again.
  if (std::exchange(shared_->has_draft, false)) {
    kernel().Unlink(DraftOf(PathOf(descriptor_.Check().get())).c_str());
  }
  return 0;
}

// An overwrite commits no journal, and LevelDB syncs no directory for a log.
Errno LiveWal::SyncNameIfNeeded() {
  if (!shared_->has_unsynced_name) return 0;
  const CheckedFd fd = descriptor_.Check();
  ScopedFd directory;
  const Errno error =
      directory.Open(ParentOf(PathOf(fd.get())), O_RDONLY | O_DIRECTORY);
  if (error == 0) return SyncName(directory.get());
  if (shared_->has_draft) return error;
  // A process may be out of descriptors. On ext4 and XFS, a new file's own
  // fsync commits its name.
  shared_->has_unsynced_name = false;
  return SyncFile(descriptor_.number(), SyncKind::kDataAndMetadata);
}

}  // namespace prewal::core
