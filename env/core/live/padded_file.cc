#include "env/core/live/padded_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "env/core/live/extend.h"
#include "env/core/os/invariant.h"

namespace prewal::core {

PaddedFile::PaddedFile(uint64_t end, Mode mode, bool allow_fallocate)
    : allow_fallocate_(allow_fallocate),
      was_resumed_(end > 0),
      mode_(mode == Mode::kSparse ||
                    (mode == Mode::kFallocate && allow_fallocate)
                ? mode
                : Mode::kZeros),
      end_(end) {}

void PaddedFile::Apply(Event event) {
  constexpr struct {
    State from;
    Event event;
    State to;
  } kTransitions[] = {
      {State::kPlain, Event::kPad, State::kPadded},
      {State::kPlain, Event::kLetGo, State::kPlain},

      {State::kTrimmed, Event::kSyncTrim, State::kPlain},
      {State::kTrimmed, Event::kLetGo, State::kPlain},

      {State::kPadded, Event::kLeaveToReader, State::kLeftToReader},
      {State::kPadded, Event::kDoubt, State::kInDoubt},
      {State::kPadded, Event::kTrim, State::kTrimmed},
      {State::kPadded, Event::kLetGo, State::kPlain},

      // It can still be trimmed if the reader has opened only CURRENT.
      {State::kLeftToReader, Event::kSkip, State::kSkipped},
      {State::kLeftToReader, Event::kDoubt, State::kInDoubt},
      {State::kLeftToReader, Event::kTrim, State::kTrimmed},
      {State::kLeftToReader, Event::kLetGo, State::kPlain},

      {State::kInDoubt, Event::kDoubt, State::kInDoubt},
      {State::kInDoubt, Event::kTrim, State::kTrimmed},
      {State::kInDoubt, Event::kLetGo, State::kPlain},

      {State::kSkipped, Event::kLetGo, State::kPlain},
  };
  for (const auto& transition : kTransitions) {
    if (transition.from != state_ || transition.event != event) continue;
    state_ = transition.to;
    return;
  }
  Assert(false, "the table has this pair of state and event");
}

bool PaddedFile::is_padded() const {
  const State state = state_;
  return state >= State::kPadded && state <= State::kInDoubt;
}

uint64_t PaddedFile::UnsyncedLimit() const {
  // Recovery measures from the start of the bad fragment, or of the zeros
  // before it, which can lie one block before the last synced byte's.
  return RoundDown(synced_end_, kBlockBytes) - kBlockBytes + kMaxUnsyncedBytes;
}

uint64_t PaddedFile::RoomBytes() const {
  // Without a journal, appends could reach the blank block of the old size.
  if (state_ == State::kTrimmed) return 0;
  if (!is_padded()) return kNever;
  uint64_t limit = std::min(padding_.writable_end, UnsyncedLimit());
  if (synced_end_ < padding_.split_sector_end) {
    limit = std::min(limit, padding_.split_sector_end);
  }
  return limit - std::min<uint64_t>(limit, end_);
}

bool PaddedFile::ExceedsUnsyncedLimit(uint64_t bytes) const {
  return end_ + bytes > UnsyncedLimit();
}

void PaddedFile::ContinueFragment() {
  // The disk may hold this sector with half of the fragment. If later sectors
  // got there before its other half, recovery would take the gap for
  // corruption.
  if (is_padded() && end_ % kSectorBytes != 0) {
    padding_.split_sector_end = RoundUp(end_, kSectorBytes);
  }
}

Errno PaddedFile::Read(int fd, uint64_t offset, size_t bytes,
                       char* data) const {
  if (!is_skipped()) return ReadExactlyAt(fd, offset, bytes, data);
  const uint64_t to = offset + bytes;
  const uint64_t replaced_from = std::clamp(skip_.from, offset, to);
  const uint64_t shifted_from =
      std::clamp(skip_.from + skip_.replaced_bytes, offset, to);
  if (Errno error = ReadExactlyAt(fd, offset, replaced_from - offset, data)) {
    return error;
  }
  if (replaced_from < shifted_from) {
    std::memcpy(data + (replaced_from - offset),
                replaced_ + (replaced_from - skip_.from),
                shifted_from - replaced_from);
  }
  return ReadExactlyAt(fd, shifted_from + skip_.shift_bytes, to - shifted_from,
                       data + (shifted_from - offset));
}

uint64_t PaddedFile::EndWithBypasses(int fd) const {
  return std::max(OffsetOf(fd), file_end()) - skip_.shift_bytes;
}

bool PaddedFile::IsBeingBypassed(int fd) {
  const uint64_t end = EndWithBypasses(fd);
  return end > end_ && std::exchange(bypassed_end_, end) != end;
}

void PaddedFile::NotePossibleLoss() {
  kept_error_ = EIO;
  may_have_lost_ = true;
}

Errno PaddedFile::Pad(int fd, uint64_t size_bytes) {
  // Before Linux 6.13, growing a file on ext4 exposes what a crash left behind
  // its end in its last block. A truncation clears that.
  if (Errno error = was_resumed_ ? Resize(fd, end_) : 0) return error;
  // The new size could reach the disk before older data, and expose its holes.
  if (unsynced_bytes() > 0 || state_ == State::kTrimmed || was_resumed_) {
    if (Errno error = SyncPrivately(fd)) return error;
  }
  // The state comes first, so that TakeOver never takes zeros for records.
  BecomePadded(size_bytes);
  const Errno error = Resize(fd, size_bytes);
  if (error != 0) Apply(Event::kLetGo);
  return error;
}

void PaddedFile::BeginInSpare(uint64_t size_bytes, uint64_t zeros_end) {
  BecomePadded(size_bytes);
  padding_.zeros_end = padding_.spare_end = zeros_end;
  born_size_bytes_ = size_bytes;
}

void PaddedFile::BecomePadded(uint64_t size_bytes) {
  ++epoch_;
  // No sync is needed before the first write: a crash that keeps the old size
  // hides all of it.
  padding_ = {size_bytes, size_bytes - kBlockBytes};
  Apply(Event::kPad);
}

Errno PaddedFile::Grow(int fd, uint64_t size_bytes) {
  // The size moves at once. Extending writes and fallocate move it piecemeal,
  // and a crash between the pieces would leave the file unmarked.
  if (Errno error = Resize(fd, size_bytes)) return error;
  // The old blank block stays unwritable until a sync has seen this size.
  padding_.size_bytes = size_bytes;
  return 0;
}

Errno PaddedFile::Fill(int fd, uint64_t from, uint64_t to, uint64_t piece_bytes,
                       uint64_t* zero_bytes) {
  if (mode_ == Mode::kFallocate) {
    const Errno error = Reserve(fd, from, to);
    if (!IsUnsupported(error)) return error;
    // Appends do not wait for this call, so only the next may write zeros.
    mode_ = Mode::kZeros;
    return 0;
  }
  if (!writes_zeros() || OffsetOf(fd) > from) return 0;
  const Errno error = WriteZeros(fd, from, to, piece_bytes, zero_bytes);
  // A write that bypassed us has come this far, and may have lost to the zeros.
  if (OffsetOf(fd) > from) NotePossibleLoss();
  return error;
}

void PaddedFile::CacheLastPage(int fd, uint64_t bytes) {
  const auto page_bytes = static_cast<uint64_t>(getpagesize());
  const uint64_t to = end_ + std::min(bytes, RoomBytes());
  const uint64_t from = RoundDown(to, page_bytes);
  if (state_ != State::kPadded || from < end_ || from == to ||
      from + page_bytes > padding_.spare_end) {
    return;
  }
  // The append that follows meets any error again.
  static_cast<void>(CacheZeros(fd, from, page_bytes));
  if (OffsetOf(fd) > from) NotePossibleLoss();
}

// No file system orders an overwrite before a truncation or an append. A crash
// could keep the new size and lose data below it: a hole in an unmarked file.
Errno PaddedFile::SyncRecords(int fd) {
  constexpr int kMaxRewrites = 4;
  Errno error = unsynced_bytes() > 0 || WasBypassed(fd) ? SyncPrivately(fd) : 0;
  // After a failed sync Linux takes the pages for clean, and no later sync
  // writes them.
  uint64_t& from = padding_.failed_from;
  for (int rewrites = 0; rewrites < kMaxRewrites && from < end_; ++rewrites) {
    std::string data(end_ - from, '\0');
    size_t bytes = 0;
    error = ReadAt(fd, from, data.size(), data.data(), &bytes);
    if (error == 0) error = WriteAt(fd, from, {data.data(), bytes}, &bytes);
    if (error == 0) error = SyncPrivately(fd);
    if (error == 0) from = kNever;
  }
  return error;
}

Errno PaddedFile::Trim(int fd, const std::function<bool()>& was_opened) {
  // With no descriptor left, the file stays as a crash would leave it.
  if (fd < 0) {
    SetPlainEnd(end_);
    Apply(Event::kLetGo);
    return 0;
  }
  // The host may have cut it unseen.
  struct stat status {};
  const uint64_t size_bytes =
      StatOf(fd, &status) == 0 ? status.st_size : kNever;
  const uint64_t end = EndWithBypasses(fd);
  if (Errno error = Resize(fd, std::min(end, size_bytes))) return error;
  // A write that bypassed us just now may have been cut off.
  if (OffsetOf(fd) > end) NotePossibleLoss();
  // All records are durable, so a crash may keep either size. No write comes
  // before the next sync, which settles that.
  if (was_opened() && Resize(fd, padding_.size_bytes) == 0) {
    ++epoch_;
    padding_.writable_end = padding_.zeros_end = padding_.spare_end = 0;
    return 0;
  }
  SetPlainEnd(end);
  Apply(Event::kTrim);
  return 0;
}

Errno PaddedFile::Skip(int fd, const Stretched& stretched,
                       std::string_view* data) {
  // This also makes the size durable, at which the appends begin.
  if (Errno error = SyncPrivately(fd)) return error;
  if (Errno error = SyncRecords(fd)) return error;
  const uint64_t size_bytes = padding_.size_bytes;
  size_t written_bytes = 0;
  if (Errno error = WriteAt(fd, size_bytes, stretched.bytes, &written_bytes)) {
    if (written_bytes > 0) static_cast<void>(Resize(fd, size_bytes));
    return error;
  }
  const uint64_t file_end = size_bytes + stretched.bytes.size();
  lseek(fd, static_cast<off_t>(file_end), SEEK_SET);
  const size_t replaced_bytes = data->copy(replaced_, stretched.replaced_bytes);
  data->remove_prefix(replaced_bytes);
  skip_ = {end_, replaced_bytes, file_end - (end_ + replaced_bytes)};
  ++epoch_;
  // Whoever sees the new end without a lock must see the state too.
  Apply(Event::kSkip);
  end_ += replaced_bytes;
  return 0;
}

void PaddedFile::Moved() {
  SetPlainEnd(end_);
  synced_end_ = end_;
  Apply(Event::kLetGo);
}

Errno PaddedFile::TakeOver(int fd) {
  struct stat status {};
  if (Errno error = StatOf(fd, &status)) return error;
  const uint64_t size_bytes = status.st_size;
  // It may also have been recovered by a new writer, who has appended to it.
  if (is_padded() && size_bytes >= padding_.size_bytes &&
      size_bytes % kBlockBytes == 0) {
    padding_.size_bytes = size_bytes;
    padding_.zeros_end = padding_.spare_end = 0;
  } else if (!is_skipped() ||
             size_bytes != EndWithBypasses(fd) + skip_.shift_bytes) {
    SetPlainEnd(size_bytes);
    if (!is_plain()) Apply(is_padded() ? Event::kTrim : Event::kLetGo);
  }
  CountBypasses(fd);
  lseek(fd, static_cast<off_t>(file_end()), SEEK_SET);
  return 0;
}

Errno PaddedFile::Truncate(int fd, uint64_t size_bytes) {
  if (Errno error = Resize(fd, size_bytes)) return error;
  lseek(fd, static_cast<off_t>(size_bytes), SEEK_SET);
  SetPlainEnd(size_bytes);
  return 0;
}

void PaddedFile::SetPlainEnd(uint64_t end) {
  ++epoch_;
  end_ = end;
  synced_end_ = std::min(synced_end_, end);
  skip_ = {};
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
  if (error != 0 && is_padded()) {
    padding_.failed_from = std::min(padding_.failed_from, synced_end_);
  }
  if (error != 0 || point.epoch != epoch_) return;
  synced_end_ = std::max(synced_end_, point.end);
  if (state_ == State::kTrimmed) Apply(Event::kSyncTrim);
  if (point.size_bytes != 0) {
    padding_.writable_end =
        std::max(padding_.writable_end, point.size_bytes - kBlockBytes);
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
