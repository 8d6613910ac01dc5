// When a live WAL's tail begins, grows and ends.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "env/core/format/log_format.h"
#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/policy/pause.h"
#include "env/core/policy/window.h"

namespace prewal::core {

// The tail goes at once if nobody has opened it. Otherwise only a lasting
// objection is worth a move that commits wait for.
Errno LiveWal::Object(const Objection& why) {
  // Neither may a child that skipped the fork handlers cut its parent's file.
  if (!is_owner() || is_closed_ || (!file_.is_plain() && getpid() != pid_)) {
    return 0;
  }
  const uint64_t now_nanos = kernel().NowNanos();
  const bool is_lasting = IsLasting(why.reason);
  if (!IsLasting(objection_.reason) &&
      (is_lasting || !file_.is_plain() || now_nanos >= retry_nanos_)) {
    const uint64_t hold_nanos = Describe(why.reason).retry_nanos;
    objection_ = why;
    retry_nanos_ = is_lasting ? kNever : now_nanos + hold_nanos;
  }
  wants_move_ = false;
  Errno error = file_.has_tail() ? Trim() : 0;
  if (is_lasting && (file_.is_skipped() || (file_.has_tail() && was_opened_))) {
    error = Move();
  }
  if (why.reason == Reason::kSealed) ShareEnd();
  Publish();
  return error;
}

void LiveWal::Publish() {
  const bool is_lasting = IsLasting(objection_.reason);
  const bool was_final = is_final_.exchange(is_lasting && file_.is_plain());
  if (file_.is_plain() && !wants_move_) space_.Set(fed_files_.total_bytes());
  const bool has_chores =
      wants_move_ || owes_reservation_ || file_.is_skipped() ||
      !fed_files_.empty() || (replaced_ && file_.is_plain()) ||
      (file_.has_tail() &&
       (is_lasting || objection_.reason == Reason::kPaused));
  if (has_chores) appends_need_lock_ = true;
  if (has_chores_.exchange(has_chores) != has_chores && has_chores) {
    // Without a thread, the chores wait for the WAL's close.
    static_cast<void>(Background::Get().Start());
    Background::Get().Watch(shared_from_this());
    Background::Get().Request(this);
  }
  // A sealed WAL no longer speaks for its directory.
  if (!was_final && objection_.reason != Reason::kClosed) {
    const Objection shown = ShownObjection();
    directory_->Report(shown.reason, shown.cause);
  }
  if (checks_invariants) CheckInvariants();
}

// `prewal pause` takes all other reasons to mean that the padding is gone.
Objection LiveWal::ShownObjection() const {
  const Reason reason = objection_.reason;
  if (file_.is_plain() || reason == Reason::kNone ||
      reason == Reason::kCannotMove || reason == Reason::kIoError) {
    return objection_;
  }
  return {reason == Reason::kForked ? Reason::kNone : Reason::kBeingRead};
}

void LiveWal::CheckInvariants() {
  const auto check = [](bool holds, const char* invariant) {
    if (holds) return;
    dprintf(STDERR_FILENO, "prewal: broken invariant: %s\n", invariant);
    std::abort();
  };
  check(file_.has_tail() || !must_skip_, "only a tail is skipped");
  if (objection_.reason != Reason::kNone) return;
  check(file_.has_tail(), "a WAL without a tail has a reason");
  check(!was_opened_, "an opened tail is not wanted");
  check(end() <= fill_from_, "no fill overlaps data");
  check(file_.unsynced_bytes() <= kMaxUnsyncedBytes, "2 MiB unsynced at most");
  // A host may do to its own descriptor what it likes.
  check(config_.borrows_descriptor || !file_.WasBypassed(descriptor_.number()),
        "the offset is the end");
}

Reason LiveWal::LastingObjection() const {
  if (shared_->is_sealed) return Reason::kSealed;
  const Mode mode = config_.options.mode;
  if (mode == Mode::kOff) return Reason::kOff;
  return mode == Mode::kAuto || volume_.forbids_tails() ? volume_.objection
                                                        : Reason::kNone;
}

void LiveWal::ReportFirstDecision() {
  Reason reason = LastingObjection();
  if (reason == Reason::kNone && config_.options.mode == Mode::kAuto) {
    reason = history_->policy.Advise(kernel().NowNanos()).objection;
  }
  // A borrowed WAL has its first record on the way.
  if (reason == Reason::kNone && config_.borrows_descriptor) return;
  const MutexLock lock(&mutex_);
  Object({reason != Reason::kNone ? reason : Reason::kEmpty});
}

void LiveWal::Reconsider(uint64_t append_bytes, bool continues_fragment) {
  Reason reason = framing_.content() == Framing::Content::kNotALog
                      ? Reason::kNotALog
                      : LastingObjection();
  if (reason == Reason::kNone && (must_skip_ || file_.is_skipped())) return;
  const uint64_t now_nanos = kernel().NowNanos();
  bool suits_a_tail = framing_.content() == Framing::Content::kLog;
  if (reason == Reason::kNone && config_.options.mode == Mode::kAuto) {
    const bool is_large =
        file_.unsynced_bytes() + append_bytes > config_.options.max_flush_bytes;
    suits_a_tail = suits_a_tail && !is_large && !continues_fragment;
    const Advice advice = history_->policy.Advise(now_nanos);
    reason = advice.objection;
    // A spare's zeros are paid for already.
    if (reason == Reason::kNoGain && file_.has_tail() && end() < spare_end_) {
      reason = Reason::kNone;
    }
    // Such commits gain only as far as a spare's zeros reach.
    if (reason == Reason::kNone && !advice.has_small_commits() &&
        !(file_.has_tail() && end() < zeros_end_)) {
      reason = Reason::kLargeFlushes;
    }
    // A tail that outlasts a silence was kept for an archiver's sake.
    if (file_.has_tail() && reason == Reason::kRarelySynced &&
        now_nanos < listed_nanos_ + kIdleNanos) {
      reason = Reason::kNone;
    }
    // Either would cost a sync that the engine did not ask for.
    if (reason == Reason::kNone && file_.ExceedsUnsyncedLimit(append_bytes)) {
      reason = append_bytes > config_.options.max_flush_bytes
                   ? Reason::kLargeFlushes
                   : Reason::kRarelySynced;
      history_->policy.Interrupt(reason);
    } else if (file_.has_tail() && continues_fragment) {
      reason = Reason::kSplitRecords;
    }
  }
  if (reason != Reason::kNone) {
    Object({reason});
  } else if (suits_a_tail && file_.is_plain() && !wants_move_ &&
             now_nanos >= retry_nanos_ && getpid() == pid_) {
    BeginTail(append_bytes);
  }
}

void LiveWal::NoticeBypass() {
  if (!IsLasting(objection_.reason) &&
      file_.WasBypassed(descriptor_.number())) {
    Object({Reason::kSealed});
  }
}

void LiveWal::BeginTail(uint64_t append_bytes) {
  const uint64_t now_nanos = kernel().NowNanos();
  const uint64_t from = end() + std::min(append_bytes, kMaxUnsyncedBytes);
  const Window window(history_->policy.Advise(now_nanos), from);
  // An archiver may have taken the size of the file before the last move.
  const uint64_t size_bytes =
      std::max({window.NewSizeBytes(), RoundUp(former_size_bytes_, kBlockBytes),
                RoundUp(config_.options.prealloc_bytes, kBlockBytes)});
  // Another descriptor may have lengthened it.
  struct stat status {};
  const bool is_longer = StatOf(descriptor_.Check().get(), &status) == 0 &&
                         static_cast<uint64_t>(status.st_size) > end();
  const Objection refusal =
      is_longer ? Objection{Reason::kSealed} : PrepareForTail(size_bytes);
  former_size_bytes_ = wants_move_ ? former_size_bytes_ : 0;
  if (refusal.reason != Reason::kNone) {
    Object(refusal);
    return;
  }
  if (!wants_move_ && !was_opened_) {
    const CheckedFd fd = descriptor_.Check();
    idle_nanos_ = now_nanos + kIdleNanos;
    Errno error = file_.BeginTail(fd.get(), size_bytes);
    if (error == 0) {
      ++directory_->counters().activations;
      objection_ = {};
      // The first zeros lie so close that they could land on a write that
      // bypasses us, so they are not left to the background.
      zeros_end_ = file_.writes_zeros() ? window.FirstZerosEnd() : 0;
      fill_from_ = kNever;
      spare_end_ = 0;
      uint64_t zero_bytes = 0;
      error = file_.Zero(fd.get(), volume_.needs_dense_files ? end() : from,
                         zeros_end_, window.piece_bytes(), &zero_bytes);
      directory_->counters().zero_bytes += zero_bytes;
    }
    if (error != 0) Object({Reason::kFillFailed, error});
  }
  Publish();
}

Objection LiveWal::PrepareForTail(uint64_t size_bytes) {
  NoticeReaders();
  {
    const CheckedFd fd = descriptor_.Check();
    if (fd.get() < 0) return {Reason::kSealed};
    ScopedFd directory;
    if (Errno error = directory.Open(ParentOf(PathOf(fd.get())),
                                     O_RDONLY | O_DIRECTORY)) {
      return {Reason::kCannotMove, error};
    }
    Reason reason = FindPause(directory.get());
    if (reason == Reason::kNone &&
        (!history_->visits.AllowPadding(kernel().NowNanos()) ||
         !fed_files_.has_room())) {
      reason = Reason::kBeingRead;
    }
    if (reason == Reason::kNone) reason = ClaimRoom(fd.get(), size_bytes);
    if (reason != Reason::kNone) return {reason};
  }
  if (Errno error = Background::Get().Start())
    return {Reason::kNoThread, error};
  // Before there is a tail, since it may throw.
  Background::Get().Watch(shared_from_this());
  return config_.options.guard_readers ? PrepareForReaders() : Objection{};
}

// The tail and the copy that a move needs are together as large as the file.
Reason LiveWal::ClaimRoom(int fd, uint64_t size_bytes) {
  if (CheckSizeLimit(size_bytes) != 0) return Reason::kFileSizeLimit;
  const uint64_t uncopied_bytes = config_.options.guard_readers ? 0 : end();
  return space_.TrySet(fd,
                       size_bytes - uncopied_bytes + fed_files_.total_bytes());
}

// A spare is a little longer than its WAL is expected to get, so zeros behind
// it are written only when they are about to be needed.
bool LiveWal::WantsFill(const Advice& advice) const {
  return (config_.options.mode != Mode::kAuto ||
          (advice.has_small_commits() &&
           advice.objection != Reason::kNoGain)) &&
         end() + kBlockBytes >= spare_end_ &&
         Window(advice, end()).NextZerosEnd(zeros_end_) > zeros_end_;
}

void LiveWal::RequestFillIfLow(const Advice& advice) {
  if (objection_.reason == Reason::kNone && WantsFill(advice)) {
    Background::Get().Request(this);
  }
}

void LiveWal::Fill() {
  const Advice advice = history_->policy.Advise(kernel().NowNanos());
  if (!WantsFill(advice)) return;
  const Window window(advice, end());
  const bool writes_zeros = file_.writes_zeros();
  // Zeros keep so far ahead that a write which bypasses us is unlikely to meet
  // them.
  const bool keeps_distance = writes_zeros && !volume_.needs_dense_files;
  const uint64_t from =
      std::max(zeros_end_, end() + (keeps_distance ? kBlockBytes : 0));
  const uint64_t to = window.NextZerosEnd(zeros_end_);
  if (to <= from) return;
  Objection refusal;
  if (to + kBlockBytes > file_.size_bytes()) {
    refusal = Grow(std::max(window.NewSizeBytes(),
                            RoundUp(to, kBlockBytes) + kBlockBytes));
  }
  if (refusal.reason == Reason::kNone) {
    const CheckedFd fd = descriptor_.Check();
    zeros_end_ = to;
    if (writes_zeros) {
      fill_from_ = from;
      uint64_t zero_bytes = 0;
      shared_->fill_mutex.Lock();
      mutex_.Unlock();
      refusal.cause =
          file_.Zero(fd.get(), from, to, window.piece_bytes(), &zero_bytes);
      shared_->fill_mutex.Unlock();
      directory_->counters().zero_bytes += zero_bytes;
    } else {
      // It changes no byte and no size, so nothing needs to wait for it.
      mutex_.Unlock();
      refusal.cause = file_.Allocate(fd.get(), from, to);
    }
    mutex_.Lock();
    fill_from_ = kNever;
    if (refusal.cause != 0) refusal.reason = Reason::kFillFailed;
  }
  WarnOfLostWrite();
  if (refusal.reason != Reason::kNone) Object(refusal);
}

Objection LiveWal::Grow(uint64_t size_bytes) {
  if (size_bytes <= file_.size_bytes()) return {};
  const CheckedFd fd = descriptor_.Check();
  const Reason refusal = ClaimRoom(fd.get(), size_bytes);
  if (refusal != Reason::kNone) return {refusal};
  const Errno error = file_.Grow(fd.get(), size_bytes);
  return {error != 0 ? Reason::kFillFailed : Reason::kNone, error};
}

// Leaves the tail, and returns 0, if it turns out that someone has opened it.
Errno LiveWal::Trim() {
  NoticeReaders();
  if (was_opened_) return 0;
  // A fill that ended after the trim would extend the file again.
  const MutexLock wait_for_fill(&shared_->fill_mutex);
  const CheckedFd fd = descriptor_.Check();
  if (fd.get() >= 0) file_.Settle(fd.get());
  NoticeReaders();
  if (was_opened_) return 0;
  Errno error = file_.Trim(fd.get());
  if (error == 0) {
    WarnOfLostWrite();
    NoticeReaders();
    // That reader may have passed the zeros already, and waits behind them.
    if (was_opened_ && fd.get() >= 0 && file_.UndoTrim(fd.get()) == 0) {
      NoticeReaders();
      return 0;
    }
    must_skip_ = false;
    // Large commits that have outgrown one spare may still gain from the next.
    if (!IsLasting(objection_.reason) &&
        objection_.reason != Reason::kLargeFlushes) {
      history_->policy.Interrupt(objection_.reason);
    }
    if (file_.has_unsynced_trim() && !MayKeepTailOnDisk()) {
      error = file_.SyncPrivately(fd.get());
    }
    owes_reservation_ =
        file_.has_reservation() && objection_.reason != Reason::kClosed;
  }
  // If the tail is still there, the background tries again.
  if (error != 0 && objection_.reason != Reason::kClosed) {
    objection_ = {Reason::kIoError, error};
  }
  return error;
}

bool LiveWal::NeedsWork() {
  OpenWatch::Verify();
  OpenWatch::Collect();
  return has_chores_ || !file_.has_tail() || !directory_watch_.IsActive() ||
         kernel().NowNanos() >= idle_nanos_;
}

// An open in the directory is the first sign of both an archiver and a pause.
Reason LiveWal::LookAtDirectory() {
  OpenWatch::Collect();
  if (directory_watch_.TakeOpen()) listed_nanos_ = kernel().NowNanos();
  if (directory_watch_.is_active()) return Reason::kNone;
  const std::string path = ParentOf(PathOf(descriptor_.Check().get()));
  ScopedFd directory;
  if (directory.Open(path, O_RDONLY | O_DIRECTORY) != 0) return Reason::kNone;
  // Without the watch, the directory is looked at all the time.
  if (config_.options.guard_readers) {
    static_cast<void>(directory_watch_.Start(path, OpenWatch::Kind::kOnce));
  }
  return FindPause(directory.get());
}

void LiveWal::Work() {
  const Reason pause =
      file_.is_plain() || !is_owner() ? Reason::kNone : LookAtDirectory();
  bool moves = false;
  {
    const MutexLock lock(&mutex_);
    if (!is_owner() || is_closed_ || (file_.is_plain() && !has_chores_)) {
      has_chores_ = false;
      directory_watch_.Stop();
      Background::Get().Unwatch(shared_from_this());
      return;
    }
    NoticeReaders();
    if (pause != Reason::kNone) Object({pause});
    if (file_.has_tail()) TendTail();
    moves = IsMoveDue();
  }
  if (moves) MoveInBackground();
  if (has_chores_) {
    DropUnreadFiles();
    if (owes_reservation_.exchange(false)) {
      const MutexLock before_close(&shared_->fill_mutex);
      if (!is_closed_)
        file_.RestoreReservation(descriptor_.Check().get(), end());
    }
    const MutexLock lock(&mutex_);
    if (is_owner() && !is_closed_) {
      Feed(descriptor_.Check().get());
      Publish();
    }
  }
  directory_->DeliverNotesUnasked();
}

void LiveWal::TendTail() {
  const uint64_t now_nanos = kernel().NowNanos();
  if (was_opened_) {
    // Until there is something to append, the reader's file stays as it is.
    idle_nanos_ = kNever;
  } else if (objection_.reason != Reason::kNone && !must_skip_) {
    Object(objection_);  // Its trim has failed.
  } else if (now_nanos < idle_nanos_) {
    if (!must_skip_) Fill();
  } else if (now_nanos < listed_nanos_ + kIdleNanos) {
    // An archiver may have taken the size, and would fail if the file shrank.
    idle_nanos_ = listed_nanos_ + kIdleNanos;
  } else if (!file_.IsBeingBypassed(descriptor_.Check().get())) {
    NoticeBypass();
    Object({Reason::kIdle});
  }
}

void LiveWal::WarnOfLostWrite() {
  if (!file_.TakeFearOfLoss()) return;
  directory_->Note(Severity::kWarning,
                   "a write to " + directory_->path() + "/" + name_ +
                       " that bypassed prewal, such as a raw system call, may "
                       "have been lost. Run this program without prewal");
}

}  // namespace prewal::core
