// What the background does for a live WAL: all that no commit has to wait for.

#include <fcntl.h>

#include <algorithm>
#include <vector>

#include "env/core/format/log_format.h"
#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/os/paths.h"
#include "env/core/policy/pause.h"
#include "env/core/policy/window.h"

namespace prewal::core {

// A chore is any work but that of wanted padding. It is looked at ten times a
// second, and appends take the lock meanwhile.
void LiveWal::UpdateChores() {
  if (file_.is_plain() && !wants_move_) space_.Set(fed_files_.total_bytes());
  const bool has_chores =
      wants_move_ || owes_reservation_ || file_.is_skipped() ||
      !fed_files_.empty() ||
      (file_.is_padded() ? IsLasting(reason_) || reason_ == Reason::kPaused
                         : readers_.watches_replaced());
  if (has_chores_.exchange(has_chores) || !has_chores) return;
  // Without a thread, the chores wait for the WAL's close.
  Background::Get().Watch(shared_from_this());
  // A retiring WAL waits for the next poll. A worker that woke now would take
  // the processor from the commit that begins the next WAL.
  if (rank_ != Rank::kRetiring) Background::Get().Request(this);
}

bool LiveWal::NeedsWork() {
  OpenWatch::Verify();
  OpenWatch::Collect();
  return has_chores_ || !file_.is_padded() ||
         !directory_watch_.IsActiveFromAnyThread() ||
         kernel().NowNanos() >= trim_at_nanos_;
}

void LiveWal::Work() {
  const bool is_paused = !file_.is_plain() && is_owner() && LookForPause();
  bool moves = false;
  {
    const MutexLock lock(&mutex_);
    if (!is_writer() || (file_.is_plain() && !has_chores_)) {
      has_chores_ = false;
      directory_watch_.Stop();
      Background::Get().Unwatch(shared_from_this());
      return;
    }
    NoticeReaders();
    if (is_paused) StopPadding({Reason::kPaused});
    if (file_.is_padded()) TendPadding();
    moves = IsMoveDue();
  }
  if (moves) MoveInBackground();
  if (has_chores_) {
    DropUnreadFiles();
    if (owes_reservation_.exchange(false)) {
      const MutexLock before_close(&shared_->fill_mutex);
      if (!is_closed()) {
        file_.RestoreReservation(descriptor().Check().get(), end());
      }
    }
    const MutexLock lock(&mutex_);
    if (is_writer()) {
      Feed(descriptor().Check().get());
      UpdateChores();
    }
  }
  directory_->DeliverNotesUnasked();
}

// An open in the directory is the first sign of both an archiver and a pause.
bool LiveWal::LookForPause() {
  OpenWatch::Collect();
  if (directory_watch_.TakeOpen())
    directory_opened_at_nanos_ = kernel().NowNanos();
  if (directory_watch_.is_active()) return false;
  const std::string parent = ParentOf(name_.Path());
  ScopedFd directory;
  if (directory.Open(parent, O_RDONLY | O_DIRECTORY) != 0) return false;
  // Without the watch, the directory is looked at all the time.
  if (config_.options.guard_readers) {
    static_cast<void>(directory_watch_.Start(parent, OpenWatch::Kind::kOnce));
  }
  return IsPaused(directory.get());
}

void LiveWal::TendPadding() {
  const uint64_t now_nanos = kernel().NowNanos();
  if (readers_.was_opened()) {
    // Until there is something to append, the reader's file stays as it is.
    trim_at_nanos_ =
        readers_.watches_replaced() ? now_nanos + kIdleNanos : kNever;
  } else if (reason_ != Reason::kNone && !file_.belongs_to_reader()) {
    // Its trim has failed, or was left to the background.
    StopPadding({reason_, cause_});
  } else if (now_nanos < trim_at_nanos_) {
    if (!file_.belongs_to_reader()) Fill();
  } else if (now_nanos < directory_opened_at_nanos_ + kIdleNanos) {
    // An archiver may have taken the size, and would fail if the file shrank.
    trim_at_nanos_ = directory_opened_at_nanos_ + kIdleNanos;
  } else if (!file_.IsBeingBypassed(descriptor().Check().get())) {
    NoticeBypass();
    StopPadding({Reason::kIdle});
  }
}

// A spare is a little longer than its WAL is expected to get, so zeros behind
// it are written only when they are about to be needed.
bool LiveWal::WantsFill(const Advice& advice) const {
  const uint64_t zeros_end = file_.zeros_end();
  return (config_.options.mode != Mode::kAuto ||
          (advice.has_small_commits() &&
           advice.objection != Reason::kNoGain)) &&
         end() + kBlockBytes >= file_.spare_end() &&
         Window(advice, end()).NextZerosEnd(zeros_end) > zeros_end;
}

void LiveWal::RequestFillIfLow(const Advice& advice) {
  if (reason_ == Reason::kNone && WantsFill(advice)) {
    Background::Get().Request(this);
  }
}

// Releases mutex_ while it writes, so that commits go on.
void LiveWal::Fill() {
  const Advice advice = history_->policy.Advise(kernel().NowNanos());
  // Zeros or a new size could land on a write that has bypassed us.
  if (!WantsFill(advice) || file_.WasBypassed(descriptor().number())) return;
  const Window window(advice, end());
  // Zeros keep so far ahead that a write which bypasses us is unlikely to meet
  // them.
  const bool keeps_distance =
      file_.writes_zeros() && !volume_.needs_dense_files;
  const uint64_t from =
      std::max(file_.zeros_end(), end() + (keeps_distance ? kBlockBytes : 0));
  const uint64_t to = window.NextZerosEnd(file_.zeros_end());
  if (to <= from) return;
  Objection refusal;
  if (to + kBlockBytes > file_.size_bytes()) {
    refusal = Grow(std::max(window.NewSizeBytes(),
                            RoundUp(to, kBlockBytes) + kBlockBytes));
  }
  if (!refusal) {
    const CheckedFd fd = descriptor().Check();
    file_.set_zeros_end(to);
    // No append has to wait for fallocate, which changes no byte.
    if (file_.writes_zeros()) fill_from_ = from;
    uint64_t zero_bytes = 0;
    shared_->fill_mutex.Lock();
    mutex_.Unlock();
    const Errno error =
        file_.Fill(fd.get(), from, to, window.piece_bytes(), &zero_bytes);
    shared_->fill_mutex.Unlock();
    directory_->counters().zero_bytes += zero_bytes;
    mutex_.Lock();
    fill_from_ = kNever;
    if (error != 0) refusal = {Reason::kFillFailed, error};
  }
  WarnOfLostWrite();
  if (refusal) StopPadding(refusal);
}

// Closing a file frees its blocks, which is too slow for the lock.
void LiveWal::DropUnreadFiles() {
  std::vector<UnnamedFile> unread;
  {
    const MutexLock lock(&mutex_);
    if (is_writer()) unread = fed_files_.TakeUnread(kernel().NowNanos());
  }
  for (const UnnamedFile& file : unread) {
    name_.descriptor().ForgetFormer(file.id());
  }
}

}  // namespace prewal::core
