#include "env/core/live/padded_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "env/core/format/log_format.h"

namespace prewal::core {

PaddedFile::PaddedFile(const Descriptors* descriptors, uint64_t end,
                       Mechanism mechanism, bool allow_fallocate)
    : descriptors_(*descriptors),
      mechanism_(mechanism == Mechanism::kFallocate && !allow_fallocate
                     ? Mechanism::kZeros
                     : mechanism),
      allow_fallocate_(allow_fallocate),
      was_resumed_(end > 0),
      end_(end) {}

uint64_t PaddedFile::UnsyncedLimit() const {
  // Recovery measures from the start of the bad fragment, or of the padding
  // before it, which can lie one block before the last synced byte's.
  return RoundDown(synced_end_, kBlockBytes) - kBlockBytes + kMaxUnsyncedBytes;
}

uint64_t PaddedFile::RoomBytes() const {
  // Without a journal, appends could reach the blank block of the old size.
  if (has_unsynced_trim_) return 0;
  if (!has_tail()) return kNever;
  uint64_t limit = std::min(writable_end_, UnsyncedLimit());
  if (synced_end_ < fence_) limit = std::min(limit, fence_);
  return limit - end_;
}

bool PaddedFile::ExceedsUnsyncedLimit(uint64_t bytes) const {
  return end_ + bytes > UnsyncedLimit();
}

void PaddedFile::ContinueFragment() {
  // The disk may hold this sector with half of the fragment. If later sectors
  // got there before its other half, recovery would take the gap for rot.
  if (has_tail() && end_ % kSectorBytes != 0) {
    fence_ = RoundUp(end_, kSectorBytes);
  }
}

Errno PaddedFile::Write(uint64_t room_bytes, std::string_view* data) {
  size_t written_bytes = 0;
  const Errno error = WriteAt(descriptors_.engines(), kOwnOffset,
                              data->substr(0, room_bytes), &written_bytes);
  end_ += written_bytes;
  data->remove_prefix(written_bytes);
  return error;
}

bool PaddedFile::IsBeingBypassed() {
  const uint64_t offset = OffsetOf(descriptors_.Checked());
  return offset > end_ && std::exchange(bypassed_end_, offset) != offset;
}

bool PaddedFile::HasGrownUnseen() const {
  struct stat status {};
  return StatOf(descriptors_.Checked(), &status) == 0 &&
         static_cast<uint64_t>(status.st_size) > end_;
}

void PaddedFile::ExpectOtherWriters() {
  expects_other_writers_ = true;
  if (!has_tail()) SetAppendMode(true);
}

Errno PaddedFile::SetAppendMode(bool is_on) const {
  if (!expects_other_writers_) return 0;
  return Retry([&] {
    return fcntl(descriptors_.Checked(), F_SETFL, is_on ? O_APPEND : 0);
  });
}

Errno PaddedFile::BeginTail(uint64_t size_bytes, uint64_t* zero_bytes) {
  // Before Linux 6.13, growing a file on ext4 exposes what a crash left behind
  // its end in its last block. A truncation clears that.
  if (was_resumed_) {
    if (Errno error = Resize(descriptors_.Checked(), end_)) return error;
  }
  // The new size could reach the disk before older data, and expose its holes.
  if (unsynced_bytes() > 0 || has_unsynced_trim_ || was_resumed_) {
    if (Errno error = SyncPrivately()) return error;
  }
  if (Errno error = SetAppendMode(false)) return error;
  if (Errno error = Extend(descriptors_.Checked(), Mechanism::kSparse, end_,
                           size_bytes, zero_bytes)) {
    SetAppendMode(true);
    return error;
  }
  ++epoch_;
  size_bytes_ = size_bytes;
  // No sync is needed before the first write: a crash that keeps the old size
  // hides all of it.
  writable_end_ = size_bytes - kBlockBytes;
  return Allocate(end_, writable_end_, zero_bytes);
}

Errno PaddedFile::Grow(uint64_t size_bytes, uint64_t* zero_bytes) {
  if (size_bytes <= size_bytes_) return 0;
  const uint64_t from = size_bytes_ - kBlockBytes;
  Errno error = Extend(descriptors_.Checked(), Mechanism::kSparse, from,
                       size_bytes, zero_bytes);
  if (error == 0) error = Allocate(from, size_bytes - kBlockBytes, zero_bytes);
  // The old blank block stays unwritable until a sync has seen this size.
  if (error == 0) size_bytes_ = size_bytes;
  return error;
}

Errno PaddedFile::Allocate(uint64_t from, uint64_t to,
                           uint64_t* zero_bytes) const {
  const int fd = descriptors_.Checked();
  if (mechanism_ != Mechanism::kZeros) {
    return Fill(fd, mechanism_, from, to, zero_bytes);
  }
  // The zeros follow in steps. Allocating at once keeps them contiguous.
  const Errno error = allow_fallocate_ ? Reserve(fd, from, to) : 0;
  return IsUnsupported(error) ? 0 : error;
}

Errno PaddedFile::Zero(uint64_t from, uint64_t to, uint64_t piece_bytes,
                       uint64_t* zero_bytes) {
  const int fd = descriptors_.Checked();
  if (mechanism_ != Mechanism::kZeros || OffsetOf(fd) > from) return 0;
  const Errno error = WriteZeros(fd, from, to, piece_bytes, zero_bytes);
  // A write that bypassed us has come this far, and may have lost to the zeros.
  if (OffsetOf(descriptors_.Checked()) > from) FearLoss();
  return error;
}

void PaddedFile::FearLoss() {
  kept_error_ = EIO;
  fears_loss_ = true;
}

// After a failed sync Linux takes the pages for clean, and no later sync writes
// them. Without its mark, the file's hole would then pass for corruption.
void PaddedFile::RewriteAfterFailedSync() {
  const int fd = descriptors_.Checked();
  for (int attempt = 0; attempt < 4 && failed_from_ < end_; ++attempt) {
    std::string data(end_ - failed_from_, '\0');
    size_t bytes = 0;
    if (ReadAt(fd, failed_from_, data.size(), data.data(), &bytes) == 0 &&
        WriteAt(fd, failed_from_, {data.data(), bytes}, &bytes) == 0 &&
        SyncPrivately() == 0) {
      break;
    }
  }
  failed_from_ = kNever;
}

Errno PaddedFile::Trim() {
  // No file system orders an overwrite before a truncation. A crash could keep
  // the new size and lose data below it: a hole in a file with no mark.
  if (unsynced_bytes() > 0 || WasBypassed()) SyncPrivately();
  RewriteAfterFailedSync();
  const int fd = descriptors_.Checked();
  // With no descriptor left, the file stays as a crash would leave it.
  if (fd >= 0) {
    // The host may have cut it unseen.
    struct stat status {};
    const uint64_t size_bytes =
        StatOf(fd, &status) == 0 ? status.st_size : kNever;
    const uint64_t end = std::max<uint64_t>(end_, OffsetOf(fd));
    if (Errno error = Resize(fd, std::min(end, size_bytes))) return error;
    // A write that bypassed us just now may have been cut off.
    if (OffsetOf(fd) > end) FearLoss();
    end_ = end;
    SetAppendMode(true);
  }
  ++epoch_;
  size_bytes_ = 0;
  fence_ = 0;
  has_unsynced_trim_ = fd >= 0;
  return 0;
}

Errno PaddedFile::Truncate(uint64_t size_bytes) {
  if (Errno error = Resize(descriptors_.Checked(), size_bytes)) return error;
  lseek(descriptors_.engines(), static_cast<off_t>(size_bytes), SEEK_SET);
  ResumeAt(size_bytes);
  return 0;
}

void PaddedFile::ResumeAt(uint64_t end) {
  ++epoch_;
  end_ = end;
  size_bytes_ = 0;
  synced_end_ = std::min(synced_end_, end);
}

Errno PaddedFile::ReserveForEngine(uint64_t from, uint64_t to) {
  reserved_end_ = std::max(reserved_end_, to);
  return allow_fallocate_ ? Reserve(descriptors_.engines(), from, to) : 0;
}

void PaddedFile::RestoreReservation() {
  if (!allow_fallocate_ || reserved_end_ <= end_) return;
  static_cast<void>(Reserve(descriptors_.Checked(), end_, reserved_end_));
}

void PaddedFile::NoteOutcome(const SyncPoint& point, Errno error) {
  if (error != 0 && has_tail())
    failed_from_ = std::min(failed_from_, synced_end_);
  if (error != 0 || point.epoch != epoch_) return;
  synced_end_ = std::max(synced_end_, point.end);
  has_unsynced_trim_ = false;
  if (point.size_bytes != 0) {
    writable_end_ = std::max(writable_end_, point.size_bytes - kBlockBytes);
  }
}

Errno PaddedFile::FinishSync(const SyncPoint& point, Errno error) {
  const Errno kept_error = TakeKeptError();
  if (error == 0) error = kept_error;
  NoteOutcome(point, error);
  return error;
}

Errno PaddedFile::SyncPrivately() {
  const SyncPoint point = StartSync();
  const Errno error = SyncFile(descriptors_.Checked(), SyncKind::kData);
  NoteOutcome(point, error);
  if (error != 0 && error != EBADF && kept_error_ == 0) kept_error_ = error;
  return error;
}

}  // namespace prewal::core
