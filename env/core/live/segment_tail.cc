// When a segment's tail begins, grows and ends.

#include <algorithm>

#include "env/core/format/log_format.h"
#include "env/core/live/segment.h"
#include "env/core/os/kernel.h"
#include "env/core/os/lease.h"
#include "env/core/os/process.h"
#include "env/core/policy/window.h"

namespace prewal::core {
namespace {

// After a refusal that cost no I/O, and after one that did.
constexpr uint64_t kQuickRetryNanos = kSecondNanos;
constexpr uint64_t kSlowRetryNanos = 10 * kSecondNanos;
constexpr uint64_t kMaxLeaseRetryNanos = 640 * kSecondNanos;

// Grows the file as far as `size_bytes` if there is room for that.
Reason TryGrow(int fd, uint64_t size_bytes, PaddedFile* file,
               uint64_t* zero_bytes, Errno* cause) {
  size_bytes = std::max(size_bytes, file->size_bytes());
  const Reason refusal = CheckRoom(fd, file->size_bytes(), size_bytes);
  if (refusal != Reason::kNone) return refusal;
  *cause = file->Grow(size_bytes, zero_bytes);
  return *cause != 0 ? Reason::kFillFailed : Reason::kNone;
}

}  // namespace

void Segment::ReportFirstDecision() {
  const std::lock_guard lock(mutex_);
  const Reason objection = Objection(0, false);
  // A borrowed WAL has its first record on the way.
  if (objection == Reason::kNone && borrows_descriptor_) return;
  Report(objection != Reason::kNone ? objection : Reason::kEmpty);
}

void Segment::Reconsider(uint64_t append_bytes, bool continues_fragment) {
  if (is_sealed_) return;
  const Reason objection = Objection(append_bytes, continues_fragment);
  if (objection != Reason::kNone) {
    if (objection != reported_) StandAside(objection, 0);
    return;
  }
  const bool is_odd_append =
      continues_fragment ||
      file_.unsynced_bytes() + append_bytes > options_.max_flush_bytes;
  if (!file_.has_tail() && framing_.content() == Framing::Content::kLog &&
      !(options_.mode == Mode::kAuto && is_odd_append)) {
    BeginTail(append_bytes);
  }
}

Reason Segment::Objection(uint64_t append_bytes, bool continues_fragment) {
  if (hold_.reason != Reason::kNone) {
    if (hold_.until_nanos == kNever ||
        kernel().NowNanos() < hold_.until_nanos) {
      return hold_.reason;
    }
    hold_ = {};
  }
  if (framing_.content() == Framing::Content::kNotALog) return Reason::kNotALog;

  // The advice of this WAL's last sync may be missing or old.
  if (!file_.has_tail() &&
      (file_.end() == 0 || advice_.objection == Reason::kNone)) {
    advice_ = directory_->Advise();
  }
  if (options_.mode != Mode::kAuto) return Reason::kNone;

  // Either would cost a sync that the engine did not ask for.
  if (advice_.objection == Reason::kNone &&
      file_.ExceedsUnsyncedLimit(append_bytes)) {
    advice_ = directory_->Interrupt(append_bytes > options_.max_flush_bytes
                                        ? Reason::kLargeFlushes
                                        : Reason::kRarelySynced);
  } else if (file_.has_tail() && continues_fragment) {
    advice_ = directory_->Interrupt(Reason::kSplitRecords);
  }
  return advice_.objection;
}

void Segment::BeginTail(uint64_t append_bytes) {
  // TrimBeforeFork may have passed this segment already.
  if (forks_finished != forks_begun) return;

  const uint64_t size_bytes = std::max(
      Window(advice_, file_.end() + std::min(append_bytes, kMaxUnsyncedBytes))
          .NewSizeBytes(),
      RoundUp(options_.prealloc_bytes, kBlockBytes));
  const Reason refusal = CheckRoom(fd_, file_.end(), size_bytes);
  if (refusal != Reason::kNone) return StandAside(refusal, kQuickRetryNanos);

  pid_t watcher_thread = 0;
  if (Errno error = Background::Get().Start(&watcher_thread)) {
    return StandAside(Reason::kNoThread, kQuickRetryNanos, error);
  }
  // First, since it may throw. The watcher passes over a file without a tail.
  Background::Get().Watch(shared_from_this());
  tail_began_nanos_ = kernel().NowNanos();
  last_append_nanos_ = tail_began_nanos_;
  lease_intact_nanos_ = tail_began_nanos_;
  if (options_.guard_readers) {
    if (Errno error = TakeLease(fd_, watcher_thread)) {
      Background::Get().Unwatch(shared_from_this());
      return StandAside(Reason::kNoLease, kQuickRetryNanos, error);
    }
  }

  uint64_t zero_bytes = 0;
  const Errno error = file_.BeginTail(size_bytes, &zero_bytes);
  directory_->CountZeros(zero_bytes);
  if (error != 0) {
    if (!file_.has_tail()) LetGo();
    return StandAside(Reason::kFillFailed, kSlowRetryNanos, error);
  }
  // Not in the background, where they could land on a write that bypasses us.
  const uint64_t from = file_.end() + std::min(append_bytes, kMaxUnsyncedBytes);
  zeros_end_ = Window(advice_, from).NextZerosEnd(from);
  if (file_.mechanism() == Mechanism::kZeros) {
    zero_bytes = 0;
    const Errno fill_error =
        Fill(fd_, Mechanism::kZeros, from, zeros_end_, &zero_bytes);
    directory_->CountZeros(zero_bytes);
    if (fill_error != 0)
      return StandAside(Reason::kFillFailed, kSlowRetryNanos, fill_error);
  }
  // Tend also notices a lease that broke before there was a tail to trim.
  Background::Get().Request(shared_from_this());
  directory_->CountActivation();
  Report(Reason::kNone);
}

Errno Segment::MakeRoom(uint64_t append_bytes) {
  const uint64_t wanted_end =
      file_.end() + std::min(append_bytes, kMaxUnsyncedBytes);
  if (file_.has_tail() && wanted_end + kBlockBytes > file_.size_bytes()) {
    // The writer has outrun the background.
    std::unique_lock fill_lock(fill_mutex_);
    uint64_t zero_bytes = 0;
    Errno cause = 0;
    const Reason refusal =
        TryGrow(fd_, Window(advice_, wanted_end).NewSizeBytes(), &file_,
                &zero_bytes, &cause);
    fill_lock.unlock();
    directory_->CountZeros(zero_bytes);
    if (refusal != Reason::kNone) StandAside(refusal, kSlowRetryNanos, cause);
  }
  if (file_.RoomBytes() > 0) return 0;

  // The engine hears of a failure at its next sync, as it would without us.
  const Errno error = file_.SyncPrivately();
  if (error != 0) StandAside(Reason::kIoError, kNever, error);
  if (file_.RoomBytes() == 0) return error != 0 ? error : Trim();
  if (IsWindowLow()) Background::Get().Request(shared_from_this());
  return 0;
}

bool Segment::IsWindowLow() const {
  return file_.has_tail() && !trim_failed_ &&
         Window(advice_, file_.end()).NextZerosEnd(zeros_end_) > zeros_end_;
}

Reason Segment::DueTrim() {
  if (!file_.has_tail()) return Reason::kNone;
  const uint64_t now_nanos = kernel().NowNanos();
  if (options_.guard_readers) {
    if (!IsLeaseIntact(fd_)) return Reason::kLeaseBroken;
    lease_intact_nanos_ = now_nanos;
  }
  if (trim_failed_) return Reason::kIoError;
  return now_nanos >= last_append_nanos_ + kIdleNanos ? Reason::kIdle
                                                      : Reason::kNone;
}

void Segment::Tend() {
  std::unique_lock lock(mutex_);
  if (is_closed_) return;
  if (file_.CatchUp()) SealLocked(Reason::kSealed);
  const Reason due = DueTrim();
  if (due == Reason::kLeaseBroken) {
    YieldLease();
  } else if (due == Reason::kIdle) {
    advice_ = directory_->Interrupt(due);
    StandAside(due, 0);
  } else if (due == Reason::kIoError) {
    StandAside(due, kNever);
  } else if (IsWindowLow()) {
    Replenish(&lock);
  }
}

void Segment::Replenish(std::unique_lock<Mutex>* lock) {
  const Window window(advice_, file_.end());
  const uint64_t from = std::max(zeros_end_, file_.end());
  const uint64_t to = window.NextZerosEnd(zeros_end_);
  const uint64_t size_bytes = to + kBlockBytes <= file_.size_bytes()
                                  ? file_.size_bytes()
                                  : window.NewSizeBytes();
  const bool writes_zeros = file_.mechanism() == Mechanism::kZeros;
  zeros_end_ = to;
  if (writes_zeros) fill_from_ = from;

  std::unique_lock fill_lock(fill_mutex_);
  lock->unlock();
  uint64_t zero_bytes = 0;
  Errno cause = 0;
  Reason refusal = TryGrow(fd_, size_bytes, &file_, &zero_bytes, &cause);
  if (refusal == Reason::kNone && writes_zeros) {
    cause = Fill(fd_, Mechanism::kZeros, from, to, &zero_bytes);
    if (cause != 0) refusal = Reason::kFillFailed;
  }
  directory_->CountZeros(zero_bytes);
  fill_lock.unlock();

  lock->lock();
  fill_from_ = kNever;
  if (refusal != Reason::kNone && !is_closed_) {
    StandAside(refusal, kSlowRetryNanos, cause);
  }
}

void Segment::YieldLease() {
  if (!trim_failed_) directory_->CountLeaseBreak();
  const bool recurs =
      kernel().NowNanos() - tail_began_nanos_ < lease_retry_nanos_;
  lease_retry_nanos_ =
      recurs ? std::min(2 * lease_retry_nanos_, kMaxLeaseRetryNanos)
             : kSlowRetryNanos;
  StandAside(Reason::kLeaseBroken, lease_retry_nanos_);
}

void Segment::StandAside(Reason reason, uint64_t hold_nanos, Errno cause) {
  if (file_.has_tail()) {
    if (Errno error = Trim()) {
      reason = Reason::kIoError;
      hold_nanos = kNever;
      cause = error;
    }
    if (!file_.has_tail()) file_.RestoreReservation();
  }
  const bool is_held_for_good =
      hold_.reason != Reason::kNone && hold_.until_nanos == kNever;
  if (hold_nanos == kNever) {
    hold_ = {reason, kNever};
  } else if (is_held_for_good) {
    reason = hold_.reason;
  } else if (hold_nanos > 0) {
    hold_ = {reason, kernel().NowNanos() + hold_nanos};
  }
  Report(reason, cause);
}

void Segment::Report(Reason reason, Errno cause) {
  // A sealed WAL no longer speaks for its directory.
  if (is_sealed_) return;
  reported_ = reason;
  directory_->Decide(reason, cause);
}

Errno Segment::Trim() {
  if (file_.has_tail()) {
    // A fill that ended after the trim would extend the file again.
    const std::lock_guard wait_for_fill(fill_mutex_);
    const Errno error = file_.Trim();
    // Openers go on waiting, and the watcher has this tried again.
    trim_failed_ = error != 0;
    if (error != 0) return error;
    const bool was_broken = options_.guard_readers && !IsLeaseIntact(fd_);
    LetGo();
    if (was_broken) WarnIfLeaseWasLost();
  }
  return file_.has_unsynced_trim() ? file_.SyncPrivately() : 0;
}

// The process or its disk may have stood still for so long that the kernel let
// the opener in before the trim.
void Segment::WarnIfLeaseWasLost() {
  if (kernel().NowNanos() - lease_intact_nanos_ < LeaseBreakNanos()) return;
  hold_ = {Reason::kLeaseLost, kNever};
  if (!is_sealed_) return Report(hold_.reason);
  directory_->Note(Severity::kWarning, name_ + " (lease_lost): " +
                                           Describe(hold_.reason).explanation);
}

void Segment::LetGo() {
  if (options_.guard_readers) ReleaseLease(fd_);
  Background::Get().Unwatch(shared_from_this());
}

}  // namespace prewal::core
