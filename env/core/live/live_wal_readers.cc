// How a live WAL notices readers, and leaves them the file that they opened.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "env/core/format/skip.h"
#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/os/names.h"

namespace prewal::core {
namespace {

// No reader gets through a file faster than this.
constexpr uint64_t kMaxReadBytesPerNano = 64;

// No secondary gets from CURRENT to the end of a WAL faster than this.
constexpr uint64_t kMinSecondaryNanos = 50 * kMicrosecondNanos;

// A check for readers that is older than this was interrupted.
constexpr uint64_t kFreshCheckNanos = 20 * kMicrosecondNanos;
constexpr int kMaxChecks = 3;

// An archiver is usually done with the file by then. A secondary keeps it.
constexpr int kDoubtNaps = 50;
constexpr useconds_t kDoubtNapMicros = 1000;

}  // namespace

// Returns whether someone has opened CURRENT since the last call.
bool LiveWal::NoticeReaders() {
  // Reading a sealed WAL costs nothing, so it must not keep the next one plain.
  if (!config_.options.guard_readers || is_closed_ || is_final_) return false;
  const uint64_t now_nanos = kernel().NowNanos();
  OpenWatch::Collect();
  if (replaced_) NoticeLateReader(now_nanos);
  const bool is_opened = wal_watch_->TakeOpen();
  was_opened_ = was_opened_ || is_opened || !wal_watch_->is_active();
  if (!was_opened_) unopened_nanos_ = now_nanos;
  // Its event may come late, or as several.
  const bool is_own = is_opened && own_open_nanos_ != 0;
  if (is_own && now_nanos >= own_open_nanos_ + kLeftAloneNanos) {
    own_open_nanos_ = 0;
  }
  // A secondary opens CURRENT well before the WAL, which spares it all doubt.
  const bool is_announced = current_watch_.TakeOpen();
  const bool is_visit = is_announced || (is_opened && !is_own);
  if (is_visit) history_->visits.Record(now_nanos, end());
  if (file_.has_tail() && !must_skip_ && (was_opened_ || is_visit)) {
    must_skip_ = true;
    if (is_visit) ++directory_->counters().lease_breaks;
    if (objection_.reason == Reason::kNone) {
      objection_ = {Reason::kBeingRead};
      Publish();
    }
  }
  return is_announced;
}

// Whoever found the empty file's name just before a spare took it is fed, as
// after a move. Until someone shows, that would only double the writes.
void LiveWal::NoticeLateReader(uint64_t now_nanos) {
  UnnamedFile& file = replaced_->file;
  if (replaced_->watch->TakeOpen() || !replaced_->watch->is_active()) {
    fed_files_.Add({FedFile::Kind::kFed, file.id(), 0, 0, now_nanos},
                   file.Release());
    replaced_.reset();
    Publish();
  } else if (now_nanos >= replaced_->nanos + kIdleNanos) {
    descriptor_.ForgetFormer(file.id());
    replaced_.reset();
  }
}

// A tail must not begin unless it could be left to a reader.
Objection LiveWal::PrepareForReaders() {
  const std::string path = PathOf(descriptor_.Check().get());
  // A watch that starts only now shows that the copy could have one too.
  if (Errno error = wal_watch_->is_active() ? 0 : wal_watch_->Start(path)) {
    return {Reason::kNoWatch, error};
  }
  // A directory of WALs alone has none.
  if (!current_watch_.is_active()) {
    static_cast<void>(current_watch_.Start(ParentOf(path) + kCurrentFileName,
                                           OpenWatch::Kind::kOfOthers));
  }
  if (history_->proven_uid != geteuid()) {
    if (Errno error = ProveExchange(path)) return {Reason::kCannotMove, error};
    history_->proven_uid = geteuid();
  }
  // Its reader may have stopped at the end, and would go on into the zeros.
  if (was_opened_ && end() > 0) {
    wants_move_ = true;
  } else if (Errno error = was_opened_ ? Move() : 0) {
    return {Reason::kCannotMove, error};
  }
  return {};
}

// Takes nothing from `*data` if the record has to go elsewhere.
Errno LiveWal::Skip(std::string_view* data) {
  // If this fails too, the tail is overwritten after all.
  const auto move_instead = [&]() PREWAL_REQUIRES(mutex_) -> Errno {
    if (kernel().NowNanos() >= move_retry_nanos_) Move();
    return 0;
  };
  const std::optional<Stretched> stretched =
      IsLasting(objection_.reason) && objection_.reason != Reason::kClosed
          ? std::nullopt
          : Stretch(end(), data->substr(0, PaddedFile::kMaxReplacedBytes));
  if (!stretched ||
      CheckSizeLimit(file_.size_bytes() + stretched->bytes.size() +
                     data->size()) != 0) {
    return move_instead();
  }
  Errno zeros_error = 0;
  {
    const MutexLock wait_for_fill(&shared_->fill_mutex);
    const CheckedFd fd = descriptor_.Check();
    if (volume_.needs_dense_files) {
      // The reader sees zeros there either way.
      uint64_t zero_bytes = 0;
      zeros_error = WriteZeros(
          fd.get(), std::max(file_.writes_zeros() ? zeros_end_ : 0, end()),
          file_.size_bytes(), kNever, &zero_bytes);
      directory_->counters().zero_bytes += zero_bytes;
    }
    if (Errno error =
            zeros_error == 0 ? file_.Skip(fd.get(), *stretched, data) : 0) {
      return error;
    }
  }
  // Stock writes no zeros, so their failure must not fail the append.
  if (zeros_error != 0) return move_instead();
  must_skip_ = false;
  is_between_records_ = false;
  skipped_nanos_ = kernel().NowNanos();
  if (!IsLasting(objection_.reason))
    history_->policy.Interrupt(objection_.reason);
  Publish();
  return 0;
}

// A thread is often descheduled as a system call returns, which would leave a
// reader all that time to get ahead of the write.
void LiveWal::NoticeReadersJustNow() {
  for (int checks = 0; checks < kMaxChecks; ++checks) {
    NoticeReaders();
    if (must_skip_ || !config_.options.guard_readers ||
        kernel().NowNanos() - unopened_nanos_ < kFreshCheckNanos) {
      return;
    }
  }
}

// A reader that opens the file after this check sees the write. One that came
// earlier has missed it only if it read that far before the write returned.
void LiveWal::NoticeDoubt(uint64_t written_from) {
  const uint64_t reader_nanos = kernel().NowNanos() - unopened_nanos_;
  const bool began_at_current = NoticeReaders();
  if (was_opened_ && written_from / kMaxReadBytesPerNano <= reader_nanos &&
      !(began_at_current && reader_nanos < kMinSecondaryNanos)) {
    shared_->is_in_doubt = true;
  }
}

// The reader is to learn of it before the write is acknowledged. Until then it
// is given nothing behind the gap, as appends stay in the tail.
void LiveWal::ResolveDoubt() {
  const Errno error =
      kernel().NowNanos() < move_retry_nanos_ ? move_error_ : Move();
  file_.KeepError(error);
}

void LiveWal::LeaveToReaders(FedFile file, int fd) {
  bool is_misled = std::exchange(shared_->is_in_doubt, false);
  for (int naps = 0; is_misled && naps < kDoubtNaps; ++naps) {
    is_misled = !IsUnread(fd);
    if (is_misled) usleep(kDoubtNapMicros);
  }
  // A skip cannot fall inside a record.
  if (is_misled ||
      (file.kind == FedFile::Kind::kPadded && !is_between_records_)) {
    // An error is better for a secondary than a gap that it does not notice.
    const uint64_t offset = RoundUp(file.file_end, kBlockBytes);
    size_t written_bytes = 0;
    // While it has the draft's name, the disk may still call this file the WAL.
    if (!shared_->has_draft && CheckSizeLimit(offset + kBlockBytes) == 0) {
      static_cast<void>(
          WriteAt(fd, offset, LoneLastFragment(), &written_bytes));
    }
    file.kind = FedFile::Kind::kEnded;
  }
  file.probed_nanos = kernel().NowNanos();
  fed_files_.Add(file, fd);
}

void LiveWal::Feed(int fd, std::string_view last_bytes) {
  if (!has_chores_ || !is_owner() || fd < 0 || is_closed_) return;
  if (replaced_) {
    OpenWatch::Collect();
    NoticeLateReader(kernel().NowNanos());
  }
  // Once it is sealed, the host may write to it in any way.
  const uint64_t log_end = is_final_ ? file_.EndWithBypasses(fd) : end();
  const Errno error = fed_files_.Feed(
      [&](uint64_t offset, size_t bytes, char* data) {
        return file_.Read(fd, offset, bytes, data);
      },
      log_end, is_final_ ? std::string_view() : last_bytes);
  if (std::exchange(feed_error_, error) == 0 && error != 0) {
    directory_->Note(Severity::kWarning,
                     "a reader of " + directory_->path() + "/" + name_ +
                         " is not getting new writes: " + ErrnoText(error) +
                         ". If it is a secondary, restart it");
  }
}

bool LiveWal::MustSeeAppends() {
  if (Mutex::IsAnyHeldByThisThread()) return false;
  const MutexLock lock(&mutex_);
  return !is_owner() || !fed_files_.empty();
}

void LiveWal::DropUnreadFiles() {
  std::vector<FedFiles::Held> unread;
  {
    const MutexLock lock(&mutex_);
    if (!is_owner() || is_closed_) return;
    unread = fed_files_.TakeUnread(kernel().NowNanos());
  }
  for (const FedFiles::Held& file : unread) {
    descriptor_.ForgetFormer(file.id);
    file.Close();
  }
}

void LiveWal::OpenMirror(int flags, ScopedFd* file) {
  if (Mutex::IsAnyHeldByThisThread()) return;
  FreshCopy copy;
  const auto open_existing = [&]() PREWAL_REQUIRES(mutex_) {
    const int mirror_fd = fed_files_.FindMirror();
    if (mirror_fd < 0) return false;
    Feed(descriptor_.Check().get());
    return feed_error_ == 0 && file->Open(LinkTo(mirror_fd), flags) == 0;
  };
  {
    const MutexLock lock(&mutex_);
    if (!is_owner() || is_closed_ || open_existing()) return;
    // While nothing is padded, a mirror would only double the writes.
    const bool may_be_padded =
        !is_final_ && LastingObjection() == Reason::kNone &&
        (config_.options.mode != Mode::kAuto ||
         !config_.options.guard_readers ||
         history_->policy.Advise(kernel().NowNanos()).objection ==
             Reason::kNone);
    const CheckedFd fd = descriptor_.Check();
    if ((file_.is_plain() && !may_be_padded) || !fed_files_.has_room() ||
        space_.TrySet(fd.get(), space_.bytes() + end()) != Reason::kNone) {
      own_open_nanos_ = kernel().NowNanos();
      return;
    }
  }
  const Errno error = CopyUnlocked(/*is_for_move=*/false, &copy);
  const MutexLock lock(&mutex_);
  if (error != 0 || !is_owner() || is_closed_ || open_existing() ||
      CopyAttributes(descriptor_.Check().get(), copy.Check().get()) != 0) {
    return;
  }
  fed_files_.Add({FedFile::Kind::kMirror, copy.id(), copy.end(), copy.end(),
                  kernel().NowNanos()},
                 copy.Release());
  Publish();
  open_existing();
}

}  // namespace prewal::core
