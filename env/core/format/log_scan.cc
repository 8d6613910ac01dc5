#include "env/core/format/log_scan.h"

#include <unistd.h>

#include <algorithm>
#include <string>

namespace prewal::core {
namespace {

constexpr uint64_t kReadBytes = 8 * kBlockBytes;

// Where lseek would go, without moving `fd`. `offset` if it cannot tell.
uint64_t Seek(int fd, uint64_t offset, int whence) {
  const off_t position = lseek(fd, 0, SEEK_CUR);
  off_t found = lseek(fd, offset, whence);
  if (found < 0 && errno == ENXIO) found = lseek(fd, 0, SEEK_END);
  lseek(fd, position, SEEK_SET);
  return std::max<off_t>(found, offset);
}

// The end of the hole at `offset`, or `offset` if none is known there.
uint64_t SkipHole(int fd, uint64_t offset) {
  return Seek(fd, offset, SEEK_DATA);
}

// Lowers `end` to about where the hole that reaches it begins.
uint64_t SkipHoleBackwards(int fd, uint64_t end) {
  for (uint64_t step = end / 2; step >= kBlockBytes; step /= 2) {
    while (step <= end && SkipHole(fd, end - step) >= end) end -= step;
  }
  return end;
}

// Feeds `scanner` from `offset` to `end` or to the file's end.
Errno Feed(int fd, uint64_t offset, uint64_t end, LogScanner* scanner,
           bool stops_at_record = false) {
  // Asked first: read-ahead makes blocks that were never written count as data.
  const uint64_t size_bytes = Seek(fd, 0, SEEK_END);
  const uint64_t last_hole = SkipHoleBackwards(fd, size_bytes);
  std::string buffer(kReadBytes, '\0');
  for (size_t read_bytes = kReadBytes; read_bytes == kReadBytes && offset < end;
       offset += read_bytes) {
    offset = scanner->SkipZerosTo(
        std::min(end, offset < last_hole ? SkipHole(fd, offset) : size_bytes));
    if (Errno error = ReadAt(fd, offset, std::min(kReadBytes, end - offset),
                             buffer.data(), &read_bytes)) {
      return error;
    }
    const std::string_view blocks(buffer.data(), read_bytes);
    for (size_t start = 0; start < blocks.size(); start += kBlockBytes) {
      scanner->AddBlock(blocks.substr(start, kBlockBytes));
    }
    if (stops_at_record && scanner->has_record()) break;
  }
  return 0;
}

// Lowers `*end` to one past the last non-zero byte before it.
Errno SkipZerosBackwards(int fd, uint64_t* end) {
  std::string buffer(kReadBytes, '\0');
  for (size_t data_bytes = 0; data_bytes == 0 && *end > 0;) {
    *end = SkipHoleBackwards(fd, *end);
    const uint64_t from = *end - std::min(*end, kReadBytes);
    size_t read_bytes = 0;
    if (Errno error =
            ReadAt(fd, from, *end - from, buffer.data(), &read_bytes)) {
      return error;
    }
    data_bytes = LengthWithoutTrailingZeros({buffer.data(), read_bytes});
    *end = from + data_bytes;
  }
  return 0;
}

}  // namespace

LogScanner::LogScanner(std::optional<uint64_t> log_number, uint64_t offset)
    : began_at_start_(offset == 0) {
  scan_.file_bytes = offset;
  if (log_number) log_number_ = static_cast<uint32_t>(*log_number);
}

void LogScanner::AddBlock(std::string_view block) {
  const uint64_t block_offset = scan_.file_bytes;
  const size_t data_bytes = LengthWithoutTrailingZeros(block);
  end_before_lone_last_.reset();
  if (scan_.marked && block.size() <= kHeaderBytes &&
      block == LoneLastFragment().substr(0, block.size())) {
    end_before_lone_last_ = scan_.data_end;
  }
  scan_.file_bytes += block.size();
  scan_.marked = block.size() == kBlockBytes && data_bytes == 0;
  if (data_bytes > 0) scan_.data_end = block_offset + data_bytes;
  has_unknown_type_ = has_unknown_type_ || HasUnknownFragment(block);

  if (damage_ &&
      (ExplainsBlockTrailer(block, block_offset) || EndsSkip(block))) {
    damage_.reset();
  }
  if (!damage_) {
    FollowFragments(block, block_offset);
  } else if (!damage_->log_goes_on) {
    damage_->log_goes_on = HasOwnLogNumber(block);
  }
  if (damage_ && block_offset <= damage_->offset + kMaxUnsyncedBytes) {
    FindRecordBehindDamage(
        block, std::max(damage_->offset, block_offset) - block_offset,
        data_bytes);
  }
}

uint64_t LogScanner::SkipZerosTo(uint64_t offset) {
  // After one blank block, more of them change nothing but the size.
  if (scan_.marked && offset > scan_.file_bytes) {
    scan_.file_bytes = RoundDown(offset, kBlockBytes);
  }
  return scan_.file_bytes;
}

void LogScanner::FollowFragments(std::string_view block,
                                 uint64_t block_offset) {
  for (size_t position = 0; position < block.size();) {
    const std::string_view rest = block.substr(position);
    // No header fits. The engines do not look at fewer than 7 bytes.
    if (block.size() == kBlockBytes &&
        (rest.size() < kHeaderBytes ||
         (rest.size() < header_bytes_ && IsBlank(rest)))) {
      return;
    }
    const bool is_valid = StartsWithValidFragment(rest);
    if (is_valid) {
      const FragmentHeader header = DecodeHeader(rest);
      if (!IsOfAnotherLog(header, rest)) {
        position += header.total_bytes;
        Accept(header, block_offset + position);
        continue;
      }
    }
    damage_ = Examine(rest, block_offset + position);
    damage_->is_foreign = is_valid;
    if (damage_->is_rest_blank && scan_.fragment_end == scan_.record_end) {
      // A scan that began inside a skip has missed where its zeros begin.
      const bool is_known = began_at_start_ || scan_.records > 0;
      damage_->skip.emplace(is_known ? std::optional(damage_->offset)
                                     : std::nullopt);
    }
    return;
  }
}

void LogScanner::Accept(const FragmentHeader& header, uint64_t end) {
  header_bytes_ = std::max(header_bytes_, header.header_bytes);
  scan_.fragment_end = end;
  const Role role = header.role();
  if (role != Role::kFirst && role != Role::kMiddle) scan_.record_end = end;
  if (role == Role::kWhole || role == Role::kLast) ++scan_.records;
}

bool LogScanner::IsOfAnotherLog(const FragmentHeader& header,
                                std::string_view fragment) {
  if (!header.recyclable()) return false;
  if (!log_number_) log_number_ = DecodeLogNumber(fragment);
  return DecodeLogNumber(fragment) != *log_number_;
}

// Goes by the first of the block's good fragments that carries a number.
bool LogScanner::HasOwnLogNumber(std::string_view block) const {
  while (header_bytes_ == kRecyclableHeaderBytes &&
         StartsWithValidFragment(block)) {
    const FragmentHeader header = DecodeHeader(block);
    if (header.recyclable()) return DecodeLogNumber(block) == log_number_;
    block.remove_prefix(header.total_bytes);
  }
  return false;
}

// Whether `block` starts with a record that the writer moved there because it
// did not fit into the zeros at the end of the block before.
bool LogScanner::ExplainsBlockTrailer(std::string_view block,
                                      uint64_t block_offset) const {
  const uint64_t padding_bytes = block_offset - damage_->offset;
  if (!damage_->is_rest_blank || padding_bytes >= kBlockBytes) return false;
  // A plain file may end inside that record.
  if (block.size() < kHeaderBytes) return true;
  const FragmentHeader header = DecodeHeader(block);
  const bool is_cut_short =
      block.size() < kBlockBytes && header.total_bytes > block.size();
  return header.role() == Role::kUnsplit &&
         header.total_bytes > padding_bytes &&
         (is_cut_short || StartsWithValidFragment(block));
}

bool LogScanner::EndsSkip(std::string_view block) {
  if (!damage_->skip || !damage_->skip->AddBlock(block)) return false;
  ++scan_.skips;
  scan_.records += damage_->skip->records();
  return true;
}

LogScanner::Damage LogScanner::Examine(std::string_view rest_of_block,
                                       uint64_t offset) {
  Damage damage;
  damage.offset = offset;
  damage.is_rest_blank = IsBlank(rest_of_block);

  uint64_t claimed_bytes = kHeaderBytes;
  if (rest_of_block.size() >= kHeaderBytes) {
    const FragmentHeader header = DecodeHeader(rest_of_block);
    claimed_bytes = header.total_bytes;
    damage.lacks_header = IsBlank(rest_of_block.substr(0, kHeaderBytes));
    damage.has_unknown_type =
        header.type != 0 && header.role() == Role::kUnknown;
  }
  damage.claimed_end =
      std::min(offset + claimed_bytes, RoundUp(offset + 1, kBlockBytes));

  const uint64_t end =
      std::min(damage.claimed_end, offset + rest_of_block.size());
  for (uint64_t from = offset; from < end && !damage.lost_sector;) {
    const uint64_t sector_end = RoundUp(from + 1, kSectorBytes);
    damage.lost_sector =
        IsBlank(rest_of_block.substr(from - offset, sector_end - from));
    from = sector_end;
  }
  // Some writers send the header ahead, and its sector may have come alone.
  if (const uint64_t payload = offset + kHeaderBytes;
      payload < end && !damage.lost_sector) {
    damage.lost_sector = IsBlank(rest_of_block.substr(
        kHeaderBytes, RoundUp(payload + 1, kSectorBytes) - payload));
  }
  // A cut keeps one byte of a torn record. XFS zeroes the rest of that byte's
  // block on the disk before it changes the size, and a crash may come between.
  if (rest_of_block.size() >= kHeaderBytes && !damage.lost_sector) {
    damage.lost_sector = IsBlank(rest_of_block.substr(
        1, RoundUp(offset + kHeaderBytes, kSectorBytes) - offset - 1));
  }
  return damage;
}

// A lost sector takes its headers with it, so a record may start at any byte.
void LogScanner::FindRecordBehindDamage(std::string_view block, size_t position,
                                        size_t data_bytes) {
  // Where the record goes on. Compression makes it do so inside a block.
  uint64_t next_fragment = damage_->in_record ? 0 : kNever;
  bool goes_on_in_next_block = false;
  while (position + kHeaderBytes <= data_bytes && !damage_->record_follows) {
    const bool continues = position == next_fragment;
    const std::string_view rest = block.substr(position);
    const FragmentHeader header = DecodeHeader(rest);
    const Role role = header.role();
    const bool is_in_place =
        role == Role::kWhole ||
        (role == Role::kFirst && header.total_bytes == rest.size()) ||
        ((position == 0 || continues) &&
         (role == Role::kMiddle || role == Role::kLast));
    if (!is_in_place || !StartsWithValidFragment(rest)) {
      ++position;
      continue;
    }
    damage_->record_follows =
        role == Role::kWhole || (role == Role::kLast && continues);
    position += header.total_bytes;
    if (role == Role::kFirst || (role == Role::kMiddle && continues)) {
      next_fragment = position;
      goes_on_in_next_block = position + header.header_bytes > kBlockBytes;
    }
  }
  damage_->in_record = goes_on_in_next_block;
}

// The zeros at which a marked log stops are its padding.
bool LogScanner::HasBadFragment() const {
  return damage_ && (!scan_.marked || scan_.data_end > damage_->offset);
}

bool LogScanner::IsTornInPlace(const Damage& damage) const {
  const uint64_t data_end = end_before_lone_last_.value_or(scan_.data_end);
  return data_end <= damage.offset + kMaxUnsyncedBytes &&
         (damage.lost_sector || data_end < damage.claimed_end ||
          (damage.lacks_header && !damage.record_follows));
}

bool LogScanner::IsTornAppend(const Damage& damage) const {
  const uint64_t end = damage.claimed_end;
  if (scan_.file_bytes < end || scan_.data_end <= damage.offset) return true;
  // A payload may end in a few zeros of its own. Those of a lost write fill a
  // sector's share of the fragment, or go on beyond it.
  return !damage.has_unknown_type &&
         (RoundUp(scan_.data_end, kSectorBytes) < end ||
          (scan_.data_end < end && end < scan_.file_bytes));
}

Verdict LogScanner::Judge() const {
  if (has_unknown_type_) return Verdict::kUnknown;
  if (!HasBadFragment()) {
    return scan_.fragment_end > scan_.record_end ? Verdict::kTorn
                                                 : Verdict::kClean;
  }
  const Damage& damage = *damage_;
  if (damage.is_foreign) return Verdict::kRecycled;
  // A file that does not begin like a log may be anything.
  if (damage.offset == 0 && damage.has_unknown_type) return Verdict::kCorrupt;
  if (damage.skip && damage.skip->IsCutShort()) return Verdict::kTorn;
  if (scan_.marked || end_before_lone_last_) {
    return IsTornInPlace(damage) ? Verdict::kTorn : Verdict::kCorrupt;
  }
  if (IsTornAppend(damage)) return Verdict::kTorn;
  // A log in a reused file mostly ends in the middle of an old record.
  return header_bytes_ == kRecyclableHeaderBytes && !damage.log_goes_on
             ? Verdict::kRecycled
             : Verdict::kCorrupt;
}

LogScan LogScanner::Finish() const {
  LogScan scan = scan_;
  scan.verdict = Judge();
  if (!HasBadFragment()) {
    scan.damage_offset = scan.fragment_end;
    scan.tear_end = scan.marked ? scan.fragment_end : scan.file_bytes;
    return scan;
  }
  scan.damage_offset = damage_->offset;
  scan.record_follows = damage_->record_follows;
  // One byte of the bad fragment is enough for an engine to see the tear.
  scan.tear_end = scan.file_bytes < damage_->claimed_end ? scan.file_bytes
                                                         : damage_->offset + 1;
  return scan;
}

Errno IsMarked(int fd, uint64_t size_bytes, bool* marked) {
  *marked = false;
  if (!MayBeMarked(size_bytes)) return 0;
  std::string block(kBlockBytes, '\0');
  size_t read_bytes = 0;
  if (Errno error = ReadAt(fd, size_bytes - kBlockBytes, block.size(),
                           block.data(), &read_bytes)) {
    return error;
  }
  *marked = read_bytes == kBlockBytes && IsBlank(block);
  return 0;
}

Errno HasFragmentAt(int fd, uint64_t offset, bool* result) {
  std::string block(kBlockBytes, '\0');
  size_t bytes = 0;
  const Errno error = ReadAt(fd, offset, block.size(), block.data(), &bytes);
  *result = error == 0 && StartsWithValidFragment({block.data(), bytes});
  return error;
}

Errno ScanLog(int fd, std::optional<uint64_t> log_number, LogScan* scan) {
  LogScanner scanner(log_number);
  if (Errno error = Feed(fd, 0, kNever, &scanner)) return error;
  *scan = scanner.Finish();
  return 0;
}

Errno ScanToFirstRecord(int fd, std::optional<uint64_t> log_number,
                        LogScan* scan) {
  LogScanner scanner(log_number);
  const Errno error = Feed(fd, 0, kNever, &scanner, /*stops_at_record=*/true);
  *scan = scanner.Finish();
  return error;
}

Errno ScanEndOfLog(int fd, uint64_t size_bytes,
                   std::optional<uint64_t> log_number, LogScan* scan) {
  uint64_t data_end = size_bytes;
  if (Errno error = SkipZerosBackwards(fd, &data_end)) return error;
  const uint64_t first_blank_end = RoundUp(data_end, kBlockBytes) + kBlockBytes;
  uint64_t from = 0;
  for (uint64_t bytes = kJudgedBytes;; bytes *= 2) {
    // Every block starts with a fragment, so a scan can start at any.
    from = RoundDown(data_end - std::min(data_end, bytes), kBlockBytes);
    LogScanner scanner(log_number, from);
    if (Errno error = Feed(fd, from, first_blank_end, &scanner)) return error;
    *scan = scanner.Finish();
    scan->file_bytes = size_bytes;
    if (scan->verdict != Verdict::kTorn) return 0;
    if (from == 0 || scan->records > 0) break;
  }
  // More than zeros would be cut, and an early record may give them a meaning.
  LogScanner earlier(log_number);
  if (Errno error = Feed(fd, 0, from, &earlier)) return error;
  if (earlier.Finish().verdict == Verdict::kUnknown) {
    scan->verdict = Verdict::kUnknown;
  }
  return 0;
}

}  // namespace prewal::core
