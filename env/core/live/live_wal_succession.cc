// How one WAL of a database follows another: the old one prepares a spare and
// gives way, and the new one begins in that spare.

#include <unistd.h>

#include "env/core/format/log_format.h"
#include "env/core/live/live_table.h"
#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/os/names.h"
#include "env/core/policy/window.h"

namespace prewal::core {
namespace {

// A slower WAL would hold its spare's room for long, and gain little from it.
constexpr uint64_t kMaxSpareWalNanos = 60 * kSecondNanos;

constexpr uint64_t kRoomCheckBytes = 4 * kMiB;

// A remount is noticed by the first WAL that begins this much later.
constexpr uint64_t kFreshVolumeNanos = 2 * kSecondNanos;

// RocksDB records the size of a WAL only before the next one's first data.
bool BeginsWithData(std::string_view first_bytes) {
  return first_bytes.size() >= kHeaderBytes &&
         DecodeHeader(first_bytes).role() <= Role::kFirst;
}

}  // namespace

// A first WAL may have looked before any sync had shown fast commits.
bool LiveWal::HasFreshVolume() const {
  return has_forerunner_ &&
         kernel().NowNanos() < volume_.identified_nanos + kFreshVolumeNanos;
}

bool LiveWal::ExpectsPlainSuccessor() const {
  const Advice advice = history_->policy.Advise(kernel().NowNanos());
  return config_.options.mode == Mode::kAuto && !advice.has_small_commits() &&
         (advice.objection == Reason::kNoGain ||
          advice.objection == Reason::kLargeFlushes);
}

void LiveWal::TendSpare(const SyncRecord& sync, const Advice& advice) {
  if (sync.flush_bytes == 0 || !is_owner()) return;
  if (first_sync_nanos_ == 0) {
    first_sync_nanos_ = sync.end_nanos;
  } else if (sync.end_nanos >= last_sync_nanos_ + kIdleNanos) {
    was_quiet_ = true;
  }
  last_sync_nanos_ = sync.end_nanos;
  // A WAL that began in a spare does not grow, and so would not see a disk
  // fill.
  if (objection_.reason == Reason::kNone && end() < spare_end_ &&
      end() % kRoomCheckBytes < sync.flush_bytes) {
    const Reason refusal =
        ClaimRoom(descriptor_.Check().get(), file_.size_bytes());
    if (refusal != Reason::kNone) Object({refusal});
  }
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

void LiveWal::HandOver() {
  if (Mutex::IsAnyHeldByThisThread() || is_retired_ || !is_owner()) return;
  const MutexLock lock(&mutex_);
  if (is_closed_ || getpid() != pid_ || std::exchange(has_handed_over_, true)) {
    return;
  }
  NoticeReaders();
  const bool earns_spare =
      end() >= kMinSpareWalBytes && IsSteady(kernel().NowNanos());
  const MutexLock table_lock(&table_mutex);
  history_->handover = {earns_spare ? end() : 0, std::move(spare_)};
}

std::optional<Handover> LiveWal::TakeHandover() {
  const MutexLock lock(&table_mutex);
  return std::exchange(history_->handover, std::nullopt);
}

// For Close, after which nobody else uses spare_.
void LiveWal::EndSpares(bool was_last) PREWAL_UNCHECKED_LOCKING {
  if (spare_) spare_->AwaitEnd();
  const std::optional<Handover> handover =
      was_last && !has_successor_ ? TakeHandover() : std::nullopt;
  if (handover && handover->spare) handover->spare->AwaitEnd();
}

Errno LiveWal::BeginLog(std::string_view first_bytes,
                        Inheritance* inheritance) {
  const bool begins_with_data = BeginsWithData(first_bytes);
  if (!begins_with_data) history_->may_record_sizes = true;
  if (Errno error = SealOlderWals(*directory_, name_)) return error;
  const std::optional<Handover> handover = TakeHandover();
  // The first WAL after a start describes none, and so shows nothing.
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
      !file_.writes_zeros() || IsLasting(objection_.reason) ||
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

// Only now, so that an empty WAL is an empty file to everyone.
bool LiveWal::BeginInSpare(const ReadySpare& spare) {
  NoticeReaders();
  if (was_opened_ || end() > 0 || !file_.is_plain() ||
      framing_.content() != Framing::Content::kLog) {
    return false;
  }
  const Objection refusal = PrepareForTail(spare.size_bytes);
  if (refusal.reason != Reason::kNone) {
    Object(refusal);
    history_->policy.Interrupt(refusal.reason);
    return false;
  }
  if (was_opened_ || SwitchToSpare(spare) != 0) return false;
  zeros_end_ = spare_end_ = spare.zeros_end;
  born_size_bytes_ = spare.size_bytes;
  idle_nanos_ = kernel().NowNanos() + kIdleNanos;
  ++directory_->counters().activations;
  objection_ = {};
  static_cast<void>(Grow(RoundUp(config_.options.prealloc_bytes, kBlockBytes)));
  Publish();
  return true;
}

// A move of no records, so it needs no sync. A crash leaves the name to the
// empty file or to a marked one, until the first sync commits it.
Errno LiveWal::SwitchToSpare(const ReadySpare& spare) {
  const FileId old_id = descriptor_.id();
  CheckedFd old = descriptor_.Check();
  const std::string path = PathOf(old.get());
  const std::string draft = DraftOf(path);
  struct stat status {};
  if (!old.is_duplicate() || shared_->has_draft ||
      lstat(path.c_str(), &status) != 0 || IdOf(status) != old_id ||
      status.st_size != 0 || status.st_nlink != 1) {
    return EEXIST;
  }
  auto watch = std::make_unique<OpenWatch>();
  ScopedFd fresh;
  if (Errno error = spare.file.Name(draft, old.get(), &fresh)) return error;
  Errno error = watch->Start(draft);
  // The shape comes first, so that Recover never takes the zeros for records.
  file_.InheritTail(spare.size_bytes);
  shared_->next_id = spare.file.id();
  if (error == 0) error = descriptor_.Replace(fresh.get(), spare.file.id());
  if (error == 0 && (error = RenameOver(draft, path)) != 0) {
    static_cast<void>(descriptor_.Replace(old.get(), old_id));
  }
  if (error != 0) {
    descriptor_.ForgetFormer(spare.file.id());
    shared_->next_id = {};
    file_.Moved();
    kernel().Unlink(draft.c_str());
    return error;
  }
  shared_->has_unsynced_name = true;
  NoteNewId();
  if (OffsetOf(old.get()) > 0) file_.FearLoss();
  SeekToLimit(old.get());
  if (file_.has_reservation()) static_cast<void>(Resize(old.get(), 0));
  std::swap(wal_watch_, watch);
  replaced_ = {
      {old.ReleaseDuplicate(), old_id}, std::move(watch), kernel().NowNanos()};
  return 0;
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

Errno LiveWal::SealForSuccessor(bool is_forwarded) {
  if (is_forwarded) history_->may_record_sizes = true;
  has_successor_ = true;
  HandOver();
  if (LeaveTrimToBackground()) return 0;
  if (is_owner()) return SealAsOwner({Reason::kClosed});
  // The database may have been closed and opened again since the fork.
  const Errno error = file_.is_plain() ? 0 : SealAsOwner({Reason::kClosed});
  return error == ENOENT || error == EBADF ? 0 : error;
}

}  // namespace prewal::core
