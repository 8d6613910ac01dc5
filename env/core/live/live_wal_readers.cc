// How a live WAL leaves readers the file that they opened.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "env/core/format/skip.h"
#include "env/core/live/extend.h"
#include "env/core/live/live_wal.h"
#include "env/core/os/kernel.h"
#include "env/core/os/names.h"
#include "env/core/os/paths.h"

namespace prewal::core {
namespace {

// No reader gets through a file faster than this.
constexpr uint64_t kMaxReadBytesPerNano = 64;

// No secondary gets from CURRENT to the end of a WAL faster than this.
constexpr uint64_t kMinSecondaryNanos = 50 * kMicrosecondNanos;

// A check for readers that takes this much longer than usual was interrupted.
constexpr uint64_t kLateCheckNanos = 20 * kMicrosecondNanos;
constexpr int kMaxChecks = 3;

// An archiver is usually done with the file by then. A secondary keeps it.
constexpr int kDoubtNaps = 50;
constexpr useconds_t kDoubtNapMicros = 1000;

}  // namespace

// Returns whether someone has opened CURRENT since the last call.
bool LiveWal::NoticeReaders() {
  if (!config_.options.guard_readers || !is_writer() ||
      (is_sealed() && !readers_.watches_replaced())) {
    return false;
  }
  const uint64_t now_nanos = kernel().NowNanos();
  ReaderWatch::News news = readers_.Look(now_nanos);
  if (news.was_replaced_opened) {
    // That reader found the name just before a spare took it.
    const FedFile late = {FedFile::Kind::kFed, news.replaced.id(), 0, 0,
                          now_nanos};
    fed_files_.Add(late, std::move(news.replaced));
    UpdateChores();
  } else if (news.replaced.is_created()) {
    name_.descriptor().ForgetFormer(news.replaced.id());
  }
  // Reading such a WAL costs nothing, so it must not keep the next one plain.
  if (is_sealed()) return false;
  if (news.is_visit) history_->visits.Record(now_nanos, end());
  // A secondary opens CURRENT well before the WAL, which spares it all doubt.
  if (file_.state() == State::kPadded &&
      (readers_.was_opened() || news.is_visit)) {
    file_.LeaveToReader();
    if (news.is_visit) ++directory_->counters().lease_breaks;
    if (reason_ == Reason::kNone) {
      SetReason({Reason::kBeingRead});
      Report();
    }
  }
  return news.was_current_opened;
}

// Padding must not begin unless it could be left to a reader.
LiveWal::Objection LiveWal::PrepareForReaders() {
  const std::string path = name_.Path();
  if (Errno error = readers_.Start(path)) return {Reason::kNoWatch, error};
  if (history_->proven_uid != geteuid()) {
    if (Errno error = ProveExchange(path)) return {Reason::kCannotMove, error};
    history_->proven_uid = geteuid();
  }
  // Its reader may have stopped at the end, and would go on into the zeros.
  if (readers_.was_opened() && end() > 0) {
    wants_move_ = true;
  } else if (Errno error = readers_.was_opened() ? Move() : 0) {
    return {Reason::kCannotMove, error};
  }
  return {};
}

// Takes nothing from `*data` if the record has to go elsewhere.
Errno LiveWal::Skip(std::string_view* data) {
  // If this fails too, the padding is overwritten after all.
  const auto move_instead = [&]() PREWAL_REQUIRES(mutex_) -> Errno {
    MoveUnlessJustFailed();
    return 0;
  };
  const std::optional<Stretched> stretched =
      IsLasting(reason_) && reason_ != Reason::kClosed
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
    const CheckedFd fd = descriptor().Check();
    if (volume_.needs_dense_files) {
      // The reader sees zeros there either way.
      uint64_t zero_bytes = 0;
      zeros_error = WriteZeros(
          fd.get(),
          std::max(file_.writes_zeros() ? file_.zeros_end() : 0, end()),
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
  is_between_records_ = false;
  skipped_at_nanos_ = kernel().NowNanos();
  history_->policy.Interrupt(reason_);
  Report();
  return 0;
}

// A thread is often descheduled as a system call returns, which would leave a
// reader all that time to get ahead of the write.
void LiveWal::NoticeReadersJustNow() {
  for (int checks = 0; checks < kMaxChecks; ++checks) {
    NoticeReaders();
    if (file_.belongs_to_reader() || !config_.options.guard_readers) return;
    const uint64_t nanos = kernel().NowNanos() - readers_.unopened_nanos();
    // It rises slowly, as under a tracer, so that a stall does not count.
    const uint64_t usual_nanos = std::exchange(
        usual_check_nanos_,
        std::min(nanos, 2 * usual_check_nanos_ + kLateCheckNanos));
    if (nanos < 2 * usual_nanos + kLateCheckNanos) return;
  }
}

// A reader that opens the file after this check sees the write. One that came
// earlier has missed it only if it read that far before the write returned.
void LiveWal::NoticeDoubt(uint64_t written_from) {
  const uint64_t reader_nanos = kernel().NowNanos() - readers_.unopened_nanos();
  const bool began_at_current = NoticeReaders();
  if (readers_.was_opened() &&
      written_from / kMaxReadBytesPerNano <= reader_nanos &&
      !(began_at_current && reader_nanos < kMinSecondaryNanos)) {
    file_.Doubt();
  }
}

// `held` is the file that the WAL has just moved from.
void LiveWal::LeaveToReaders(FedFile file, bool is_in_doubt, UnnamedFile held) {
  const int fd = held.number();
  bool is_misled = is_in_doubt;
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
    if (name_.durability() != WalName::Durability::kExchanged &&
        CheckSizeLimit(offset + kBlockBytes) == 0) {
      static_cast<void>(
          WriteAt(fd, offset, LoneLastFragment(), &written_bytes));
    }
    file.kind = FedFile::Kind::kEnded;
  }
  file.probed_nanos = kernel().NowNanos();
  fed_files_.Add(file, std::move(held));
}

void LiveWal::Feed(int fd, std::string_view last_bytes) {
  if (!has_chores_ || !is_owner() || fd < 0 || is_closed()) return;
  // WritePiece has just looked for the readers of a padded WAL.
  if (readers_.watches_replaced() && !file_.is_padded()) NoticeReaders();
  // Once it is sealed, the host may write to it in any way.
  const uint64_t log_end = is_sealed() ? file_.EndWithBypasses(fd) : end();
  const Errno error = fed_files_.Feed(
      [&](uint64_t offset, size_t bytes, char* data) {
        return file_.Read(fd, offset, bytes, data);
      },
      log_end, is_sealed() ? std::string_view() : last_bytes);
  if (std::exchange(feed_error_, error) == 0 && error != 0) {
    directory_->Note(Severity::kWarning,
                     "a reader of " + path() +
                         " is not getting new writes: " + ErrnoText(error) +
                         ". If it is a secondary, restart it");
  }
}

bool LiveWal::MustSeeAppends() {
  if (Mutex::IsAnyHeldByThisThread()) return false;
  const MutexLock lock(&mutex_);
  return !is_owner() || !fed_files_.empty();
}

void LiveWal::OpenMirror(int flags, ScopedFd* file) {
  if (Mutex::IsAnyHeldByThisThread()) return;
  FreshCopy copy;
  const auto open_existing = [&]() PREWAL_REQUIRES(mutex_) {
    const int mirror_fd = fed_files_.FindMirror();
    if (mirror_fd < 0) return false;
    Feed(descriptor().Check().get());
    return feed_error_ == 0 && file->Open(ProcFdPath(mirror_fd), flags) == 0;
  };
  {
    const MutexLock lock(&mutex_);
    if (!is_writer() || open_existing()) return;
    // While nothing is padded, a mirror would only double the writes.
    const CheckedFd fd = descriptor().Check();
    if ((file_.is_plain() && !MayBePadded()) || !fed_files_.has_room() ||
        space_.TrySet(fd.get(), space_.bytes() + end()) != Reason::kNone) {
      readers_.ExpectOwnOpen(kernel().NowNanos());
      return;
    }
  }
  const Errno error = CopyUnlocked(/*is_for_move=*/false, &copy);
  const MutexLock lock(&mutex_);
  if (error != 0 || !is_writer() || open_existing() ||
      CopyAttributes(descriptor().Check().get(), copy.Check().get()) != 0) {
    return;
  }
  const FedFile mirror = {FedFile::Kind::kMirror, copy.id(), copy.end(),
                          copy.end(), kernel().NowNanos()};
  fed_files_.Add(mirror, std::move(copy));
  UpdateChores();
  open_existing();
}

}  // namespace prewal::core
