// How one WAL of a database follows another: the old one prepares a spare and
// gives way, and the new one begins in that spare.

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "env/core/format/log_format.h"
#include "env/core/live/live_table.h"
#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/policy/window.h"

namespace prewal::core {
namespace {

// A slower WAL would hold its spare's room for long, and gain little from it.
constexpr uint64_t kMaxSpareWalNanos = 60 * kSecondNanos;

// A remount is noticed by the first WAL that begins this much later.
constexpr uint64_t kFreshVolumeNanos = 2 * kSecondNanos;

// RocksDB records the size of a WAL only before the next one's first data.
bool BeginsWithData(std::string_view first_bytes) {
  return first_bytes.size() >= kHeaderBytes &&
         DecodeHeader(first_bytes).role() <= Role::kFirst;
}

}  // namespace

void LiveWal::Supersede() {
  Rank newest = Rank::kNewest;
  rank_.compare_exchange_strong(newest, Rank::kSuperseded);
}

Forecast LiveWal::ExpectSuccessor() {
  // A handler that met the policy's lock here could not take mutex_.
  const SignalBlock while_advised;
  Supersede();
  const uint64_t now_nanos = kernel().NowNanos();
  const Advice advice = history_->policy.Advise(now_nanos);
  Forecast forecast;
  forecast.stays_plain = config_.options.mode == Mode::kAuto &&
                         !advice.has_small_commits() &&
                         (advice.objection == Reason::kNoGain ||
                          advice.objection == Reason::kLargeFlushes);
  // A first WAL may have looked before any sync had shown fast commits.
  if (has_forerunner_ &&
      now_nanos < volume_.identified_nanos + kFreshVolumeNanos) {
    forecast.volume = volume_;
  }
  return forecast;
}

void LiveWal::ForgoSuccessor() {
  Rank superseded = Rank::kSuperseded;
  rank_.compare_exchange_strong(superseded, Rank::kNewest);
}

void LiveWal::TendSpare(const SyncRecord& sync, const Advice& advice) {
  if (!is_owner()) return;
  // Syncs may overlap, so the policy may have seen a later one.
  if (first_sync_nanos_ == 0) {
    first_sync_nanos_ = std::max(sync.end_nanos, advice.busy_since_nanos);
  }
  if (!spare_) return;
  // Other reasons would keep the next WAL plain too.
  const bool would_be_used =
      (reason_ == Reason::kNone || reason_ == Reason::kLargeFlushes) &&
      (config_.options.mode != Mode::kAuto ||
       advice.objection == Reason::kNone);
  if (would_be_used && IsSteady(advice, sync.end_nanos)) {
    spare_->KeepPaceWith(end(), advice.flush_bytes);
  } else if (spare_->is_preparing()) {
    spare_->End();
  }
}

// Whether this WAL is young, and has met no silence and no reader. Either of
// those would waste a spare.
bool LiveWal::IsSteady(const Advice& advice, uint64_t now_nanos) const {
  return advice.busy_since_nanos <= first_sync_nanos_ &&
         history_->visits.last_nanos() < first_sync_nanos_ &&
         now_nanos < first_sync_nanos_ + kMaxSpareWalNanos;
}

void LiveWal::HandOver() {
  if (Mutex::IsAnyHeldByThisThread() || rank_ != Rank::kSuperseded ||
      !is_owner()) {
    return;
  }
  const MutexLock lock(&mutex_);
  if (is_closed() || getpid() != pid_ || rank_ != Rank::kSuperseded) return;
  rank_ = Rank::kHandedOver;
  NoticeReaders();
  const uint64_t now_nanos = kernel().NowNanos();
  const bool earns_spare =
      end() >= kMinSpareWalBytes &&
      IsSteady(history_->policy.Advise(now_nanos), now_nanos);
  const MutexLock table_lock(&table_mutex);
  const auto untaken = std::exchange(
      history_->handover,
      History::Handover{earns_spare ? end() : 0, std::move(spare_)});
  if (untaken && untaken->spare) untaken->spare->End();
}

// For Close, after which nobody else uses spare_.
void LiveWal::EndWork(bool was_last) PREWAL_UNCHECKED_LOCKING {
  if (spare_) spare_->Delete();
  // The preload adopts a successor only with its first record.
  if (was_last && (rank_ == Rank::kNewest || !config_.borrows_descriptor)) {
    LeaveDatabase(directory_);
  }
}

Errno LiveWal::BeginLog(std::string_view first_bytes,
                        Inheritance* inheritance) {
  const bool begins_with_data = BeginsWithData(first_bytes);
  if (!begins_with_data) history_->may_record_sizes = true;
  if (Errno error = RetireOlderWals(*directory_, path())) return error;
  const auto handover = history_->TakeHandover();
  // The first WAL after a start has no predecessor, so it cannot show whether
  // the engine records their sizes.
  if (!handover) return 0;
  has_forerunner_ = true;
  if (begins_with_data) history_->may_record_sizes = false;
  inheritance->wal_bytes = handover->wal_bytes;
  if (handover->spare) inheritance->spare = handover->spare->Take();
  return 0;
}

// Other file systems have no journal commit worth saving, and a crash there
// could keep a spare's name without its size or its link. Without a watch,
// nobody would know who holds the empty file.
void LiveWal::Inherit(const Inheritance& inheritance) {
  if (!volume_.has_ordered_journal || !config_.options.guard_readers ||
      !file_.writes_zeros() || IsLasting(reason_) ||
      LastingObjection() != Reason::kNone || getpid() != pid_) {
    return;
  }
  // What has kept this spare from being used would waste the next one too.
  if (inheritance.spare && !BeginInSpare(*inheritance.spare)) return;
  if (inheritance.wal_bytes == 0) return;
  auto spare =
      std::make_shared<Spare>(directory_, device(), inheritance.wal_bytes);
  const MutexLock against_fork(&table_mutex);
  spare_ = std::move(spare);
}

// This waits for the first record, so that an empty WAL is an empty file.
bool LiveWal::BeginInSpare(const ReadySpare& spare) {
  NoticeReaders();
  if (readers_.was_opened() || end() > 0 || file_.state() != State::kPlain ||
      framing_.content() != Framing::Content::kLog) {
    return false;
  }
  if (!PrepareForPadding(spare.size_bytes)) {
    history_->policy.Interrupt(reason_);
    return false;
  }
  if (SwitchToSpare(spare) != 0) return false;
  NotePadded();
  static_cast<void>(Grow(RoundUp(config_.options.prealloc_bytes, kBlockBytes)));
  Report();
  return true;
}

// A move of no records, so it needs no sync. A crash leaves the name to the
// empty file or to a marked one, until the first sync commits it.
Errno LiveWal::SwitchToSpare(const ReadySpare& spare) {
  const FileId old_id = descriptor().id();
  CheckedFd old = descriptor().Check();
  const std::string path = name_.Path();
  struct stat status {};
  if (!old.is_duplicate() ||
      name_.durability() == WalName::Durability::kExchanged ||
      lstat(path.c_str(), &status) != 0 || IdOf(status) != old_id ||
      status.st_size != 0 || status.st_nlink != 1) {
    return EEXIST;
  }
  Draft draft;
  if (Errno error = spare.file.Link(path, old.get(), &draft)) return error;
  if (!draft.watch->is_active()) return ENOSPC;
  // The state comes first, so that a process that takes the WAL over never
  // takes the zeros for records.
  file_.BeginInSpare(spare.size_bytes, spare.zeros_end);
  if (Errno error =
          name_.PassTo(&draft, path, old.get(), /*is_old_empty=*/true)) {
    file_.Moved();
    return error;
  }
  // Freeing the engine's preallocation is slow, so that waits for this file's
  // close.
  readers_.FollowSpare(std::move(draft.watch), {old.ReleaseDuplicate(), old_id},
                       kernel().NowNanos());
  return 0;
}

// Durable records followed by zeros are a log that every recovery mode reads,
// unless a later WAL has recorded its size. Without a journal, the zeros'
// blocks could hold another file's data by then.
bool LiveWal::MayKeepPaddingOnDisk() const {
  return rank_ != Rank::kNewest && !history_->may_record_sizes &&
         volume_.has_ordered_journal;
}

bool LiveWal::LeaveTrimToBackground() {
  if (Mutex::IsAnyHeldByThisThread() || !MayKeepPaddingOnDisk()) return false;
  if (rank_ == Rank::kRetiring) return true;
  const MutexLock lock(&mutex_);
  if (!is_writer() || getpid() != pid_ || reason_ != Reason::kNone ||
      file_.unsynced_bytes() > 0 ||
      name_.durability() == WalName::Durability::kExchanged ||
      file_.WasBypassed(descriptor().number())) {
    return false;
  }
  SetReason({Reason::kClosed});
  rank_ = Rank::kRetiring;
  UpdateChores();
  return true;
}

Errno LiveWal::Retire(bool is_forwarded) {
  if (is_forwarded) history_->may_record_sizes = true;
  Supersede();
  HandOver();
  if (LeaveTrimToBackground()) return 0;
  if (is_owner()) return SealAsOwner({Reason::kClosed});
  // The database may have been closed and opened again since the fork.
  const Errno error = file_.is_plain() ? 0 : SealAsOwner({Reason::kClosed});
  return error == ENOENT || error == EBADF ? 0 : error;
}

}  // namespace prewal::core
