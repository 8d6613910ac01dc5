// When a live WAL's padding begins, grows and ends.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "env/core/format/log_format.h"
#include "env/core/live/live_wal.h"
#include "env/core/os/invariant.h"
#include "env/core/os/kernel.h"
#include "env/core/os/paths.h"
#include "env/core/policy/pause.h"
#include "env/core/policy/window.h"

namespace prewal::core {
namespace {

// A WAL that began in a spare does not grow, so it looks for a full disk
// whenever it has taken this much more.
constexpr uint64_t kRoomCheckBytes = 4 * kMiB;

}  // namespace

// The padding goes at once if nobody has opened it. Otherwise only a lasting
// objection is worth a move that commits wait for.
Errno LiveWal::StopPadding(const Objection& why) {
  // A child that ran no fork handler must not cut its parent's file either.
  if (!is_writer() || (!file_.is_plain() && getpid() != pid_)) return 0;
  const bool was_sealed = is_sealed();
  const bool is_lasting = IsLasting(why.reason);
  if (is_lasting || !file_.is_plain() || kernel().NowNanos() >= retry_nanos_) {
    SetReason(why);
  }
  wants_move_ = false;
  Errno error = file_.is_padded() ? Trim() : 0;
  if (is_lasting &&
      (file_.is_skipped() || (file_.is_padded() && readers_.was_opened()))) {
    // Appends must not take the file for plain until the move has ended.
    UpdateChores();
    error = Move();
  }
  if (why.reason == Reason::kOtherUse) ShareEnd();
  // By then a newer WAL may speak for the directory.
  if (!was_sealed) Report();
  return error;
}

void LiveWal::SetReason(const Objection& why) {
  if (IsLasting(reason_)) return;
  reason_ = why.reason;
  cause_ = why.cause;
  retry_nanos_ = IsLasting(why.reason)
                     ? kNever
                     : kernel().NowNanos() + Describe(why.reason).retry_nanos;
}

void LiveWal::Report() {
  UpdateChores();
  CheckInvariants();
  const Reason reason = reason_;
  if (reason == Reason::kClosed) return;
  if (file_.is_plain() ||
      std::count(std::begin(kReasonsWhilePadded), std::end(kReasonsWhilePadded),
                 reason) > 0) {
    return directory_->Report(reason, cause_);
  }
  directory_->Report(reason == Reason::kEmpty ? Reason::kNone
                                              : Reason::kBeingRead);
}

void LiveWal::CheckInvariants() {
  if (!checks_invariants || reason_ != Reason::kNone) return;
  Assert(file_.state() == State::kPadded, "only padding needs no reason");
  Assert(!readers_.was_opened(), "padding that was opened is not wanted");
  Assert(end() <= fill_from_, "no fill overlaps data");
  Assert(file_.unsynced_bytes() <= kMaxUnsyncedBytes, "2 MiB unsynced at most");
  // A host may do to its own descriptor what it likes.
  Assert(
      config_.borrows_descriptor || !file_.WasBypassed(descriptor().number()),
      "the offset is the end");
}

Reason LiveWal::LastingObjection() const {
  return shared_->has_other_use ? Reason::kOtherUse
                                : volume_.ObjectionIn(config_.options.mode);
}

// Whether a plain WAL can expect padding if the writes stay as they are.
bool LiveWal::MayBePadded() const {
  if (IsLasting(reason_) || LastingObjection() != Reason::kNone ||
      file_.WasBypassed(descriptor().number())) {
    return false;
  }
  if (config_.options.mode != Mode::kAuto || !config_.options.guard_readers) {
    return true;
  }
  // Large commits get theirs from a spare, with the first record or never.
  const Advice advice = history_->policy.Advise(kernel().NowNanos());
  return advice.objection == Reason::kNone &&
         (advice.has_small_commits() || end() == 0);
}

void LiveWal::ReportFirstDecision() {
  const MutexLock lock(&mutex_);
  Reason reason = LastingObjection();
  if (reason == Reason::kNone && config_.options.mode == Mode::kAuto) {
    reason = history_->policy.Advise(kernel().NowNanos()).objection;
  }
  // A borrowed WAL has its first record on the way.
  if (reason == Reason::kNone && config_.borrows_descriptor) return;
  StopPadding({reason != Reason::kNone ? reason : Reason::kEmpty});
}

// Only `auto` has these objections.
Reason LiveWal::WorkloadObjection(uint64_t append_bytes,
                                  bool continues_fragment) {
  const uint64_t now_nanos = kernel().NowNanos();
  const Advice advice = history_->policy.Advise(now_nanos);
  // A spare's zeros are paid for already.
  const bool is_paid_for =
      advice.objection == Reason::kNoGain && end() < file_.spare_end();
  // Padding that has outlasted a silence was kept for an archiver's sake.
  const bool is_kept = advice.objection == Reason::kRarelySynced &&
                       file_.is_padded() &&
                       now_nanos < directory_opened_at_nanos_ + kIdleNanos;
  if (file_.is_padded() && continues_fragment &&
      !file_.ExceedsUnsyncedLimit(append_bytes)) {
    return Reason::kSplitRecords;  // Each would cost a private sync.
  }
  if (advice.objection != Reason::kNone && !is_paid_for && !is_kept) {
    return advice.objection;
  }
  // Such commits gain only as far as a spare's zeros reach.
  if (!is_kept && !advice.has_small_commits() && end() >= file_.zeros_end()) {
    return Reason::kLargeFlushes;
  }
  if (!file_.ExceedsUnsyncedLimit(append_bytes)) return Reason::kNone;
  // This would cost a private sync too.
  const Reason reason = append_bytes > config_.options.max_flush_bytes
                            ? Reason::kLargeFlushes
                            : Reason::kRarelySynced;
  history_->policy.Interrupt(reason);
  return reason;
}

void LiveWal::Reconsider(uint64_t append_bytes, bool continues_fragment) {
  const bool is_auto = config_.options.mode == Mode::kAuto;
  Objection objection = {framing_.content() == Framing::Content::kNotALog
                             ? Reason::kNotALog
                             : LastingObjection()};
  if (!objection && file_.belongs_to_reader()) return;
  if (!objection && is_auto) {
    objection = {WorkloadObjection(append_bytes, continues_fragment)};
  }
  if (!objection && reason_ == Reason::kNone && end() < file_.spare_end() &&
      (end() + append_bytes) % kRoomCheckBytes < append_bytes) {
    objection = ClaimRoom(descriptor().Check().get(), file_.size_bytes());
  }
  if (objection) return static_cast<void>(StopPadding(objection));

  const bool is_bad_moment =
      is_auto && (continues_fragment || file_.unsynced_bytes() + append_bytes >
                                            config_.options.max_flush_bytes);
  if (file_.is_plain() && framing_.content() == Framing::Content::kLog &&
      !is_bad_moment && !wants_move_ && kernel().NowNanos() >= retry_nanos_ &&
      getpid() == pid_) {
    StartPadding(append_bytes);
  }
}

void LiveWal::NoticeBypass() {
  if (!IsLasting(reason_) && file_.WasBypassed(descriptor().number())) {
    StopPadding({Reason::kOtherUse});
  }
}

void LiveWal::StartPadding(uint64_t append_bytes) {
  const uint64_t from = end() + std::min(append_bytes, kMaxUnsyncedBytes);
  const Window window(history_->policy.Advise(kernel().NowNanos()), from);
  // An archiver may have taken the size of the file before the last move.
  const uint64_t size_bytes =
      std::max({window.NewSizeBytes(), RoundUp(former_size_bytes_, kBlockBytes),
                RoundUp(config_.options.prealloc_bytes, kBlockBytes)});
  const bool is_prepared = PrepareForPadding(size_bytes);
  if (!wants_move_) former_size_bytes_ = 0;
  if (!is_prepared) return;
  const CheckedFd fd = descriptor().Check();
  Errno error = file_.Pad(fd.get(), size_bytes);
  if (error == 0) NotePadded();
  // The first zeros lie so close that they could land on a write that bypasses
  // us, so they are not left to the background.
  if (error == 0 && file_.writes_zeros()) {
    file_.set_zeros_end(window.FirstZerosEnd());
    uint64_t zero_bytes = 0;
    error = file_.Fill(fd.get(), volume_.needs_dense_files ? end() : from,
                       file_.zeros_end(), window.piece_bytes(), &zero_bytes);
    directory_->counters().zero_bytes += zero_bytes;
  }
  if (error != 0)
    return static_cast<void>(StopPadding({Reason::kFillFailed, error}));
  Report();
}

// Returns whether the padding may begin now.
bool LiveWal::PrepareForPadding(uint64_t size_bytes) {
  NoticeReaders();
  if (const Objection obstacle = FindObstacle(size_bytes)) {
    StopPadding(obstacle);
    return false;
  }
  if (!readers_.was_opened()) return true;
  Report();
  return false;
}

LiveWal::Objection LiveWal::FindObstacle(uint64_t size_bytes) {
  {
    const CheckedFd fd = descriptor().Check();
    // Another descriptor may have lengthened the file.
    struct stat status {};
    if (fd.get() < 0 || (StatOf(fd.get(), &status) == 0 &&
                         static_cast<uint64_t>(status.st_size) > end())) {
      return {Reason::kOtherUse};
    }
    ScopedFd directory;
    if (Errno error =
            directory.Open(ParentOf(name_.Path()), O_RDONLY | O_DIRECTORY)) {
      return {Reason::kCannotMove, error};
    }
    if (IsPaused(directory.get())) return {Reason::kPaused};
    if (!history_->visits.AllowPadding(kernel().NowNanos()) ||
        !fed_files_.has_room()) {
      return {Reason::kBeingRead};
    }
    if (const Objection refusal = ClaimRoom(fd.get(), size_bytes)) {
      return refusal;
    }
  }
  if (Errno error = Background::Get().Start()) {
    return {Reason::kNoThread, error};
  }
  // This may throw, so it comes before the file changes.
  Background::Get().Watch(shared_from_this());
  return config_.options.guard_readers ? PrepareForReaders() : Objection{};
}

void LiveWal::NotePadded() {
  SetReason({});
  fill_from_ = kNever;
  trim_at_nanos_ = kernel().NowNanos() + kIdleNanos;
  ++directory_->counters().activations;
}

// The padding and the copy that a move needs are together as large as the file.
LiveWal::Objection LiveWal::ClaimRoom(int fd, uint64_t size_bytes) {
  if (CheckSizeLimit(size_bytes) != 0) return {Reason::kFileSizeLimit};
  const uint64_t uncopied_bytes = config_.options.guard_readers ? 0 : end();
  return {space_.TrySet(
      fd, size_bytes - uncopied_bytes + fed_files_.total_bytes())};
}

LiveWal::Objection LiveWal::Grow(uint64_t size_bytes) {
  if (size_bytes <= file_.size_bytes()) return {};
  const CheckedFd fd = descriptor().Check();
  if (const Objection refusal = ClaimRoom(fd.get(), size_bytes)) return refusal;
  const Errno error = file_.Grow(fd.get(), size_bytes);
  return {error != 0 ? Reason::kFillFailed : Reason::kNone, error};
}

// Leaves the padding, and returns 0, if someone turns out to have opened it.
Errno LiveWal::Trim() {
  const auto was_opened = [&]() PREWAL_REQUIRES(mutex_) {
    NoticeReaders();
    return readers_.was_opened();
  };
  if (was_opened()) return 0;
  // A fill that ended after the trim would extend the file again.
  const MutexLock wait_for_fill(&shared_->fill_mutex);
  const CheckedFd fd = descriptor().Check();
  if (fd.get() >= 0) file_.SyncRecords(fd.get());
  if (was_opened()) return 0;
  Errno error = file_.Trim(fd.get(), was_opened);
  WarnOfLostWrite();
  if (error == 0 && file_.is_plain()) {
    // Large commits that have outgrown one spare may still gain from the next.
    if (reason_ != Reason::kLargeFlushes) history_->policy.Interrupt(reason_);
    owes_reservation_ = file_.has_reservation() && reason_ != Reason::kClosed;
    error = SyncTrim();
  }
  // If the padding is still there, the background tries again.
  if (error != 0 && reason_ != Reason::kClosed) {
    reason_ = Reason::kIoError;
    cause_ = error;
  }
  return error;
}

Errno LiveWal::SyncTrim() {
  return file_.state() == State::kTrimmed && !MayKeepPaddingOnDisk()
             ? file_.SyncPrivately(descriptor().Check().get())
             : 0;
}

void LiveWal::WarnOfLostWrite() {
  if (!file_.TakePossibleLoss()) return;
  directory_->Note(Severity::kWarning,
                   "a write to " + path() +
                       " that bypassed prewal, such as a raw system call, may "
                       "have been lost. Run this program without prewal");
}

}  // namespace prewal::core
