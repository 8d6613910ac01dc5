// How one WAL of a database follows another: the old one prepares a spare and
// gives way, and the new one begins in that spare.

#include <unistd.h>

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

// Other file systems have no journal commit worth saving, and a crash there
// could keep a spare's name without its size or its link.
std::shared_ptr<Spare> LiveWal::NewSpare(uint64_t wal_bytes) const {
  if (wal_bytes == 0 || !file_.writes_zeros() || !volume_.has_ordered_journal) {
    return nullptr;
  }
  return std::make_shared<Spare>(directory_, device(), wal_bytes);
}

void LiveWal::TendSpare(const SyncRecord& sync, const Advice& advice) {
  if (sync.flush_bytes == 0 || !is_owner()) return;
  if (first_sync_nanos_ == 0) {
    first_sync_nanos_ = sync.end_nanos;
  } else if (sync.end_nanos >= last_sync_nanos_ + kIdleNanos) {
    was_quiet_ = true;
  }
  last_sync_nanos_ = sync.end_nanos;
  if (!spare_ || getpid() != pid_) return;
  if (IsSteady(sync.end_nanos) && WantsSpare(advice)) {
    spare_->Follow(end(), advice.flush_bytes);
  } else if (spare_->is_preparing()) {
    spare_->End();
  }
}

// A spare would have been lost in a silence, and a WAL's zeros to a reader.
bool LiveWal::IsSteady(uint64_t now_nanos) const {
  return !was_quiet_ && now_nanos < last_sync_nanos_ + kIdleNanos &&
         now_nanos < first_sync_nanos_ + kMaxSpareWalNanos &&
         history_->visits.last_nanos() < first_sync_nanos_;
}

bool LiveWal::WantsSpare(const Advice& advice) const {
  // Other reasons would keep the next WAL plain too.
  return (objection_.reason == Reason::kNone ||
          objection_.reason == Reason::kLargeFlushes) &&
         (config_.options.mode != Mode::kAuto ||
          advice.objection == Reason::kNone);
}

void LiveWal::HandOver(Handover* handover) {
  Forerunner& forerunner = handover->forerunner;
  {
    const MutexLock lock(&mutex_);
    if (!is_owner() || is_closed_ || getpid() != pid_) return;
    has_successor_ = forerunner.exists = true;
    const uint64_t now_nanos = kernel().NowNanos();
    // A first WAL may have looked before any sync had shown fast commits.
    if (has_forerunner_ &&
        now_nanos < volume_.identified_nanos + kFreshVolumeNanos) {
      forerunner.volume = volume_;
    }
    if (has_handed_over_ || end() < kMinSpareWalBytes) return;
    has_handed_over_ = true;
    NoticeReaders();
    if (IsSteady(now_nanos)) forerunner.wal_bytes = end();
  }
  if (spare_) handover->spare = spare_->Take();
}

bool LiveWal::BeginInSpare(const ReadySpare& spare) {
  const MutexLock lock(&mutex_);
  NoticeReaders();
  if (was_opened_ || !file_.writes_zeros() || !volume_.has_ordered_journal ||
      LastingObjection() != Reason::kNone ||
      PrepareForTail(spare.size_bytes).reason != Reason::kNone || was_opened_) {
    return false;
  }
  file_.InheritTail(spare.size_bytes);
  zeros_end_ = spare_end_ = spare.zeros_end;
  born_size_bytes_ = spare.size_bytes;
  idle_nanos_ = kernel().NowNanos() + kIdleNanos;
  ++directory_->counters().activations;
  objection_ = {};
  static_cast<void>(Grow(RoundUp(config_.options.prealloc_bytes, kBlockBytes)));
  Publish();
  return true;
}

Errno LiveWal::BeginLog(std::string_view first_bytes) {
  // A new database's first WAL has none to describe, and so shows nothing.
  if (has_forerunner_ || !BeginsWithData(first_bytes)) {
    history_->may_record_sizes = !BeginsWithData(first_bytes);
  }
  return SealOlderWals(*directory_, name_);
}

// Durable records followed by zeros are a log that every recovery mode reads,
// unless a later WAL has recorded its size. Without a journal, the zeros'
// blocks could hold another file's data by then.
bool LiveWal::MayKeepTailOnDisk() const {
  return has_successor_ && !history_->may_record_sizes &&
         volume_.has_ordered_journal;
}

bool LiveWal::LeaveTrimToBackground() {
  if (Mutex::IsAnyHeldByThisThread() || !MayKeepTailOnDisk()) return false;
  if (is_retired_) return true;
  const MutexLock lock(&mutex_);
  if (!is_owner() || is_closed_ || getpid() != pid_ ||
      objection_.reason != Reason::kNone || file_.unsynced_bytes() > 0 ||
      shared_->has_draft || file_.WasBypassed(descriptor_.number())) {
    return false;
  }
  objection_ = {Reason::kClosed};
  retry_nanos_ = kNever;
  is_retired_ = true;
  Publish();
  return true;
}

Errno LiveWal::SealForSuccessor() {
  if (LeaveTrimToBackground()) return 0;
  if (is_owner()) return SealAsOwner({Reason::kClosed});
  // The database may have been closed and opened again since the fork.
  const Errno error = file_.is_plain() ? 0 : SealAsOwner({Reason::kClosed});
  return error == ENOENT || error == EBADF ? 0 : error;
}

}  // namespace prewal::core
