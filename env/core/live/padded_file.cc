#include "env/core/live/padded_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace prewal::core {

PaddedFile::PaddedFile(uint64_t end, Mechanism mechanism, bool allow_fallocate)
    : allow_fallocate_(allow_fallocate),
      was_resumed_(end > 0),
      mechanism_(mechanism == Mechanism::kFallocate && !allow_fallocate
                     ? Mechanism::kZeros
                     : mechanism),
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
  return limit - std::min<uint64_t>(limit, end_);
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

Errno PaddedFile::Write(int fd, uint64_t room_bytes, std::string_view* data) {
  size_t written_bytes = 0;
  const Errno error =
      WriteAt(fd, kOwnOffset, data->substr(0, room_bytes), &written_bytes);
  end_ += written_bytes;
  data->remove_prefix(written_bytes);
  return error;
}

Errno PaddedFile::Read(int fd, uint64_t offset, size_t bytes,
                       char* data) const {
  if (!is_skipped()) return ReadExactlyAt(fd, offset, bytes, data);
  const uint64_t to = offset + bytes;
  const uint64_t replaced_from = std::clamp(skip_from_, offset, to);
  const uint64_t shifted_from =
      std::clamp(skip_from_ + replaced_bytes_, offset, to);
  if (Errno error = ReadExactlyAt(fd, offset, replaced_from - offset, data)) {
    return error;
  }
  if (replaced_from < shifted_from) {
    std::memcpy(data + (replaced_from - offset),
                replaced_ + (replaced_from - skip_from_),
                shifted_from - replaced_from);
  }
  return ReadExactlyAt(fd, shifted_from + shift_bytes_, to - shifted_from,
                       data + (shifted_from - offset));
}

uint64_t PaddedFile::EndWithBypasses(int fd) const {
  return std::max(OffsetOf(fd), file_end()) - shift_bytes_;
}

bool PaddedFile::IsBeingBypassed(int fd) {
  const uint64_t end = EndWithBypasses(fd);
  return end > end_ && std::exchange(bypassed_end_, end) != end;
}

void PaddedFile::FearLoss() {
  kept_error_ = EIO;
  fears_loss_ = true;
}

Errno PaddedFile::BeginTail(int fd, uint64_t size_bytes) {
  // Before Linux 6.13, growing a file on ext4 exposes what a crash left behind
  // its end in its last block. A truncation clears that.
  if (was_resumed_) {
    if (Errno error = Resize(fd, end_)) return error;
  }
  // The new size could reach the disk before older data, and expose its holes.
  if (unsynced_bytes() > 0 || has_unsynced_trim_ || was_resumed_) {
    if (Errno error = SyncPrivately(fd)) return error;
  }
  // The shape comes first, so that Recover never takes a tail for records.
  InheritTail(size_bytes);
  const Errno error = Resize(fd, size_bytes);
  if (error != 0) shape_ = Shape::kPlain;
  return error;
}

void PaddedFile::InheritTail(uint64_t size_bytes) {
  ++epoch_;
  size_bytes_ = size_bytes;
  // No sync is needed before the first write: a crash that keeps the old size
  // hides all of it.
  writable_end_ = size_bytes - kBlockBytes;
  shape_ = Shape::kPadded;
}

Errno PaddedFile::Grow(int fd, uint64_t size_bytes) {
  if (size_bytes <= size_bytes_) return 0;
  // The size moves at once. Extending writes and fallocate move it piecemeal,
  // and a crash between the pieces would leave an unmarked tail.
  if (Errno error = Resize(fd, size_bytes)) return error;
  // The old blank block stays unwritable until a sync has seen this size.
  size_bytes_ = size_bytes;
  return 0;
}

Errno PaddedFile::Zero(int fd, uint64_t from, uint64_t to, uint64_t piece_bytes,
                       uint64_t* zero_bytes) {
  if (!writes_zeros() || OffsetOf(fd) > from) return 0;
  const Errno error = WriteZeros(fd, from, to, piece_bytes, zero_bytes);
  // A write that bypassed us has come this far, and may have lost to the zeros.
  if (OffsetOf(fd) > from) FearLoss();
  return error;
}

void PaddedFile::CacheLastPage(int fd, uint64_t bytes, uint64_t zeros_end) {
  const auto page_bytes = static_cast<uint64_t>(getpagesize());
  const uint64_t from = RoundDown(end_ + bytes, page_bytes);
  if (from < end_ || from == end_ + bytes || from + page_bytes > zeros_end) {
    return;
  }
  // The append that follows meets any error again.
  static_cast<void>(CacheZeros(fd, from, page_bytes));
  if (OffsetOf(fd) > from) FearLoss();
}

Errno PaddedFile::Allocate(int fd, uint64_t from, uint64_t to) {
  if (mechanism_ != Mechanism::kFallocate) return 0;
  const Errno error = Reserve(fd, from, to);
  if (!IsUnsupported(error)) return error;
  mechanism_ = Mechanism::kZeros;
  return 0;
}

// No file system orders an overwrite before a truncation or an append. A crash
// could keep the new size and lose data below it: a hole in a file with no
// mark.
Errno PaddedFile::Settle(int fd) {
  Errno error = unsynced_bytes() > 0 || WasBypassed(fd) ? SyncPrivately(fd) : 0;
  // After a failed sync Linux takes the pages for clean, and no later sync
  // writes them.
  for (int attempt = 0; attempt < 4 && failed_from_ < end_; ++attempt) {
    std::string data(end_ - failed_from_, '\0');
    size_t bytes = 0;
    error = ReadAt(fd, failed_from_, data.size(), data.data(), &bytes);
    if (error == 0) {
      error = WriteAt(fd, failed_from_, {data.data(), bytes}, &bytes);
    }
    if (error == 0) error = SyncPrivately(fd);
    if (error == 0) failed_from_ = kNever;
  }
  return error;
}

Errno PaddedFile::Trim(int fd) {
  // With no descriptor left, the file stays as a crash would leave it.
  if (fd < 0) {
    BecomePlain(end_);
    return 0;
  }
  // The host may have cut it unseen.
  struct stat status {};
  const uint64_t size_bytes =
      StatOf(fd, &status) == 0 ? status.st_size : kNever;
  const uint64_t end = EndWithBypasses(fd);
  if (Errno error = Resize(fd, std::min(end, size_bytes))) return error;
  // A write that bypassed us just now may have been cut off.
  if (OffsetOf(fd) > end) FearLoss();
  BecomePlain(end);
  has_unsynced_trim_ = true;
  return 0;
}

// All records are durable, so a crash may keep either size.
Errno PaddedFile::UndoTrim(int fd) {
  shape_ = Shape::kPadded;
  const Errno error = Resize(fd, size_bytes_);
  if (error != 0) shape_ = Shape::kPlain;
  return error;
}

Errno PaddedFile::Skip(int fd, const Stretched& stretched,
                       std::string_view* data) {
  // This also makes the size durable, at which the appends begin.
  if (Errno error = SyncPrivately(fd)) return error;
  if (Errno error = Settle(fd)) return error;
  size_t written_bytes = 0;
  if (Errno error = WriteAt(fd, size_bytes_, stretched.bytes, &written_bytes)) {
    if (written_bytes > 0) static_cast<void>(Resize(fd, size_bytes_));
    return error;
  }
  const uint64_t file_end = size_bytes_ + stretched.bytes.size();
  lseek(fd, static_cast<off_t>(file_end), SEEK_SET);
  skip_from_ = end_;
  replaced_bytes_ = data->copy(replaced_, stretched.replaced_bytes);
  data->remove_prefix(replaced_bytes_);
  shift_bytes_ = file_end - (skip_from_ + replaced_bytes_);
  ++epoch_;
  // Whoever sees the new end without a lock must see the shape too.
  shape_ = Shape::kSkipped;
  end_ += replaced_bytes_;
  return 0;
}

void PaddedFile::Moved() {
  BecomePlain(end_);
  synced_end_ = end_;
  has_unsynced_trim_ = false;
}

Errno PaddedFile::Recover(int fd) {
  struct stat status {};
  if (Errno error = StatOf(fd, &status)) return error;
  const uint64_t size_bytes = status.st_size;
  // It may also have been recovered by a new writer, who has appended to it.
  if (has_tail() && size_bytes >= size_bytes_ &&
      size_bytes % kBlockBytes == 0) {
    size_bytes_ = size_bytes;
  } else if (!is_skipped() ||
             size_bytes != EndWithBypasses(fd) + shift_bytes_) {
    has_unsynced_trim_ = has_unsynced_trim_ || has_tail();
    BecomePlain(size_bytes);
  }
  return 0;
}

Errno PaddedFile::Truncate(int fd, uint64_t size_bytes) {
  if (Errno error = Resize(fd, size_bytes)) return error;
  lseek(fd, static_cast<off_t>(size_bytes), SEEK_SET);
  BecomePlain(size_bytes);
  return 0;
}

void PaddedFile::BecomePlain(uint64_t end) {
  ++epoch_;
  end_ = end;
  synced_end_ = std::min(synced_end_, end);
  fence_ = 0;
  failed_from_ = kNever;
  shift_bytes_ = 0;
  shape_ = Shape::kPlain;
}

Errno PaddedFile::ReserveForEngine(int fd, uint64_t from, uint64_t to) {
  reserved_end_ = std::max<uint64_t>(reserved_end_, to);
  return allow_fallocate_ ? Reserve(fd, from, to) : 0;
}

void PaddedFile::RestoreReservation(int fd, uint64_t from) const {
  if (!allow_fallocate_ || reserved_end_ <= from) return;
  static_cast<void>(Reserve(fd, from, reserved_end_));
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

Errno PaddedFile::SyncPrivately(int fd) {
  const SyncPoint point = StartSync();
  const Errno error = SyncFile(fd, SyncKind::kData);
  NoteOutcome(point, error);
  if (error != EBADF) KeepError(error);
  return error;
}

void PaddedFile::KeepError(Errno error) {
  if (kept_error_ == 0) kept_error_ = error;
}

}  // namespace prewal::core
