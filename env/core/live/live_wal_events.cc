// Where a live WAL's events come from, and what its actions do.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "env/core/format/log_format.h"
#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/os/lease.h"
#include "env/core/policy/pause.h"
#include "env/core/policy/window.h"

namespace prewal::core {

Errno LiveWal::Apply(const Event& event) {
  const Step step = Decide(state_, event, kernel().NowNanos());
  // A child that skipped the fork handlers leaves the tail to its parent.
  if (step.action != Action::kNone && getpid() != owner_pid_) return 0;
  const bool was_final = is_final_;
  state_ = step.state;
  switch (step.action) {
    case Action::kBeginTail:
      return BeginTail(std::get<TailWanted>(event).append_bytes);
    case Action::kFill:
      return Fill(std::get<Presized>(step.state));
    case Action::kTrim:
      return Trim();
    case Action::kAbandonTail:
      ReleaseTail();
      break;
    case Action::kNone:
      break;
  }
  const Objection why = WhyPlain(state_);
  is_final_ = was_final || (IsLasting(why.reason) && !file_.has_tail());
  // A sealed WAL no longer speaks for its directory.
  if (!was_final && why.reason != Reason::kClosed) {
    directory_->Report(why.reason, why.cause);
  }
  if (checks_invariants) CheckInvariants();
  return 0;
}

void LiveWal::CheckInvariants() {
  // A host may do to its own descriptor what it likes.
  const bool is_ours = !config_.borrows_descriptor;
  const Facts facts = {
      file_.has_tail(),
      descriptors_.is_leased() || !config_.options.guard_readers, end(),
      file_.unsynced_bytes(),
      is_ours ? OffsetOf(descriptors_.engines()) : end()};
  if (const char* invariant = BrokenInvariant(state_, facts)) {
    dprintf(STDERR_FILENO, "prewal: broken invariant: %s\n", invariant);
    std::abort();
  }
}

Reason LiveWal::LastingObjection() const {
  const Mode mode = config_.options.mode;
  if (mode == Mode::kOff) return Reason::kOff;
  return mode == Mode::kAuto || volume_.forbids_tails() ? volume_.objection
                                                        : Reason::kNone;
}

void LiveWal::ReportFirstDecision() {
  Reason reason = LastingObjection();
  if (reason == Reason::kNone && config_.options.mode == Mode::kAuto) {
    reason = policy_->Advise(kernel().NowNanos()).objection;
  }
  // A borrowed WAL has its first record on the way.
  if (reason == Reason::kNone && config_.borrows_descriptor) return;
  const MutexLock lock(&mutex_);
  Apply(Objection{reason != Reason::kNone ? reason : Reason::kEmpty});
}

void LiveWal::Reconsider(uint64_t append_bytes, bool continues_fragment) {
  Reason reason = framing_.content() == Framing::Content::kNotALog
                      ? Reason::kNotALog
                      : LastingObjection();
  bool suits_a_tail = framing_.content() == Framing::Content::kLog;
  if (reason == Reason::kNone && config_.options.mode == Mode::kAuto) {
    const bool is_large =
        file_.unsynced_bytes() + append_bytes > config_.options.max_flush_bytes;
    suits_a_tail = suits_a_tail && !is_large && !continues_fragment;
    reason = policy_->Advise(kernel().NowNanos()).objection;
    // Either would cost a sync that the engine did not ask for.
    if (reason == Reason::kNone && file_.ExceedsUnsyncedLimit(append_bytes)) {
      reason = append_bytes > config_.options.max_flush_bytes
                   ? Reason::kLargeFlushes
                   : Reason::kRarelySynced;
      policy_->Interrupt(reason);
    } else if (file_.has_tail() && continues_fragment) {
      reason = Reason::kSplitRecords;
    }
  }
  if (IsLasting(reason)) {
    Apply(Objection{reason});
  } else if (reason != Reason::kNone) {
    Apply(TailUnwanted{reason});
  } else if (suits_a_tail) {
    Apply(TailWanted{append_bytes});
  }
}

void LiveWal::NoticeBypass() {
  if (!is_final_ && file_.WasBypassed()) Apply(Objection{Reason::kSealed});
}

void LiveWal::RequestFillIfLow(const Advice& advice) {
  const auto* presized = std::get_if<Presized>(&state_);
  if (presized != nullptr &&
      Window(advice, end()).NextZerosEnd(presized->zeros_end) >
          presized->zeros_end) {
    Background::Get().Request(this);
  }
}

Reason LiveWal::DueTrim() {
  if (!file_.has_tail()) return Reason::kNone;
  const uint64_t now_nanos = kernel().NowNanos();
  if (config_.options.guard_readers) {
    if (!IsLeaseIntact(descriptors_.duplicate())) return Reason::kLeaseBroken;
    lease_intact_nanos_ = now_nanos;
  }
  return now_nanos >= trim_due_nanos_ ? Reason::kIdle : Reason::kNone;
}

// Without a lease, nothing tells of a pause.
bool LiveWal::NeedsWork() {
  return DueTrim() != Reason::kNone ||
         (file_.has_tail() && !config_.options.guard_readers);
}

void LiveWal::Work() {
  Reason due = DueTrim();
  if (due == Reason::kLeaseBroken) {
    // An opener that was turned away takes a moment to let go of the file.
    usleep(1000);
  } else if (ScopedFd directory;
             due == Reason::kNone && !config_.options.guard_readers &&
             directory.Open(directory_->path(), O_RDONLY | O_DIRECTORY) == 0) {
    due = FindPause(directory.get());
  }
  {
    const MutexLock lock(&mutex_);
    if (due != Reason::kPaused && due != Reason::kBeingRead) due = DueTrim();
    const auto* presized = std::get_if<Presized>(&state_);
    if (presized == nullptr) {
      if (file_.has_tail()) Apply(WhyPlain(state_));
    } else if (due == Reason::kNone) {
      const Window window(policy_->Advise(kernel().NowNanos()), end());
      // Not so close that a write which bypasses us is likely to meet it.
      Apply(FillWanted{end() + kBlockBytes,
                       window.NextZerosEnd(presized->zeros_end)});
    } else if (due != Reason::kIdle || !file_.IsBeingBypassed()) {
      if (due == Reason::kLeaseBroken) ++directory_->counters().lease_breaks;
      NoticeBypass();
      Apply(Objection{due});
    }
  }
  directory_->DeliverNotesUnasked();
}

Errno LiveWal::BeginTail(uint64_t append_bytes) {
  // A fork that is under way may have passed this WAL already.
  if (forks_finished != forks_begun || children_.MayExist()) {
    return Apply(Objection{Reason::kForked});
  }
  const uint64_t now_nanos = kernel().NowNanos();
  const uint64_t from = end() + std::min(append_bytes, kMaxUnsyncedBytes);
  const Window window(policy_->Advise(now_nanos), from);
  const uint64_t size_bytes =
      std::max(window.NewSizeBytes(),
               RoundUp(config_.options.prealloc_bytes, kBlockBytes));
  trim_due_nanos_ = now_nanos + kIdleNanos;
  lease_intact_nanos_ = now_nanos;
  Objection refusal = {CheckRoom(descriptors_.engines(), end(), size_bytes)};
  if (refusal.reason == Reason::kNone) refusal = Lease();
  if (refusal.reason == Reason::kNone && file_.HasGrownUnseen()) {
    ReleaseTail();
    refusal = {Reason::kSealed};
  }
  if (refusal.reason != Reason::kNone) return Apply(refusal);

  // The first zeros lie so close that they could land on a write that bypasses
  // us, so they are not left to the background.
  const uint64_t zeros_end = window.FirstZerosEnd();
  uint64_t zero_bytes = 0;
  Errno error = file_.BeginTail(size_bytes, &zero_bytes);
  if (error == 0)
    error = file_.Zero(from, zeros_end, window.piece_bytes(), &zero_bytes);
  directory_->counters().zero_bytes += zero_bytes;
  if (file_.has_tail()) {
    ++directory_->counters().activations;
    Apply(TailBegan{zeros_end});
    // The lease may have broken before there was a tail to trim.
    if (NeedsWork()) Background::Get().Request(this);
  } else {
    ReleaseTail();
  }
  return error != 0 ? Apply(Objection{Reason::kFillFailed, error}) : 0;
}

Objection LiveWal::Lease() {
  // Also before the lease, which would turn a backup away even in passing.
  ScopedFd directory;
  if (Errno error =
          directory.Open(directory_->path(), O_RDONLY | O_DIRECTORY)) {
    return {Reason::kNoLease, error};
  }
  Objection refusal = {FindPause(directory.get())};
  if (refusal.reason != Reason::kNone) return refusal;

  pid_t watcher_thread = 0;
  if (Errno error = Background::Get().Start(&watcher_thread)) {
    return {Reason::kNoThread, error};
  }
  // First, since it may throw. The watcher passes over a file without a tail.
  Background::Get().Watch(shared_from_this());
  Errno error = descriptors_.Duplicate();
  if (error == 0 && config_.options.guard_readers) {
    error = descriptors_.TakeLease(watcher_thread);
  }
  refusal = {error != 0 ? Reason::kNoLease : FindPause(directory.get()), error};
  if (refusal.reason != Reason::kNone) ReleaseTail();
  return refusal;
}

Errno LiveWal::Fill(const Presized& fill) {
  const Window window(policy_->Advise(kernel().NowNanos()), end());
  const uint64_t size_bytes =
      fill.zeros_end + kBlockBytes <= file_.size_bytes()
          ? 0
          : std::max(window.NewSizeBytes(),
                     RoundUp(fill.zeros_end, kBlockBytes) + kBlockBytes);
  fill_mutex_.Lock();
  mutex_.Unlock();
  uint64_t zero_bytes = 0;
  Objection refusal = Grow(size_bytes);
  if (refusal.reason == Reason::kNone) {
    refusal.cause = file_.Zero(fill.fill_from, fill.zeros_end,
                               window.piece_bytes(), &zero_bytes);
    if (refusal.cause != 0) refusal.reason = Reason::kFillFailed;
  }
  fill_mutex_.Unlock();
  directory_->counters().zero_bytes += zero_bytes;
  mutex_.Lock();
  WarnOfLostWrite();
  Apply(FillEnded{});
  return refusal.reason != Reason::kNone ? Apply(refusal) : 0;
}

Objection LiveWal::Grow(uint64_t size_bytes) {
  const Reason refusal = CheckRoom(descriptors_.Checked(), file_.size_bytes(),
                                   std::max(size_bytes, file_.size_bytes()));
  if (refusal != Reason::kNone) return {refusal};
  uint64_t zero_bytes = 0;
  const Errno error = file_.Grow(size_bytes, &zero_bytes);
  directory_->counters().zero_bytes += zero_bytes;
  return {error != 0 ? Reason::kFillFailed : Reason::kNone, error};
}

Errno LiveWal::Trim() {
  const Reason reason = WhyPlain(state_).reason;
  if (!IsLasting(reason)) policy_->Interrupt(reason);
  Errno error = 0;
  {
    // A fill that ended after the trim would extend the file again.
    const MutexLock wait_for_fill(&fill_mutex_);
    error = file_.Trim();
  }
  if (error != 0) {
    // Openers go on waiting, and the watcher has this tried again.
    trim_due_nanos_ = 0;
    Apply(TrimEnded{error});
    return error;
  }
  const int leased_fd = descriptors_.is_leased() ? descriptors_.Checked() : -1;
  const bool was_broken = leased_fd >= 0 && !IsLeaseIntact(leased_fd);
  // The process or its disk may have stood still for so long that the kernel
  // let an opener in before the trim.
  bool was_lease_lost = false;
  Survive([&] {
    WarnOfLostWrite();
    if (!was_broken) return;
    was_lease_lost =
        kernel().NowNanos() - lease_intact_nanos_ >= LeaseBreakNanos();
    if (!was_lease_lost && WasOpenerTurnedAway(leased_fd))
      directory_->ReportTurnedAway(name_);
  });
  // Openers need not wait for the sync.
  descriptors_.ReleaseLease();
  if (file_.has_unsynced_trim()) error = file_.SyncPrivately();
  if (reason != Reason::kClosed) file_.RestoreReservation();
  ReleaseTail();
  Apply(TrimEnded{0, was_lease_lost});
  if (error != 0) Apply(Objection{Reason::kIoError, error});
  return error;
}

void LiveWal::WarnOfLostWrite() {
  if (!file_.TakeFearOfLoss()) return;
  directory_->Note(Severity::kWarning,
                   "a write to " + directory_->path() + "/" + name_ +
                       " that bypassed prewal, such as a raw system call, may "
                       "have been lost. Run this program without prewal");
}

void LiveWal::ReleaseTail() {
  descriptors_.ReleaseLease();
  descriptors_.CloseDuplicate();
  Background::Get().Unwatch(shared_from_this());
}

}  // namespace prewal::core
