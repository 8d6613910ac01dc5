#ifndef PREWAL_ENV_CORE_FORMAT_LOG_SCAN_H_
#define PREWAL_ENV_CORE_FORMAT_LOG_SCAN_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "env/core/format/log_format.h"
#include "env/core/format/skip.h"
#include "env/core/format/verdict.h"
#include "env/core/os/io.h"

// Follows a log to the first fragment that does not check, and gives the first
// of these verdicts that fits:
//
//   unknown   Anywhere in the file, a record has a type that is new to us.
//   recycled  The fragment is a good one of another log.
//   torn      The log ends between the fragments of a record, or see below.
//   clean     There is no such fragment, or only padding.
//   recycled  The log is plain and recyclable, and no later block is its own.
//   corrupt   Anything else.
//
// A marked file is overwritten in place, so a crash can lose any of its
// unsynced sectors. It is torn if the last non-zero byte is within
// kMaxUnsyncedBytes of the bad fragment, and one of these holds:
//
//   - The fragment is zero up to a sector's end, from its own start, from the
//     end of its header or from that sector's start.
//   - Its last byte and all that follow are zero.
//   - Its header is zero, and no whole record follows. That happens if an
//     append overtakes the write-back of its page, which Linux does not
//     prevent.
//
// A plain file is torn if it ends inside the bad fragment. It is also torn if
// it is zero from inside that fragment to its end, as when its size reached the
// disk before its data.
//
// A skip (see skip.h) is no damage, and the log goes on behind it. One whose
// stretched record is cut short is a tear where its zeros begin, however many
// they are. So are zeros that end in a lone Last fragment, and what comes
// before those is judged as in a marked file.
//
// Zeros up to a block's end are the engine's own padding if no header fits, or
// if the next block starts with a timestamp-size or predecessor record that did
// not. So a hole there that is shorter than such a record goes unnoticed. That
// takes an unsynced write of less than 6 bytes for each column family that the
// record introduces.

namespace prewal::core {

// Judges a log block by block, in constant memory.
class LogScanner {
 public:
  // Without `log_number`, the first recyclable fragment gives it. The first
  // block is the one at `offset`.
  explicit LogScanner(std::optional<uint64_t> log_number, uint64_t offset = 0);

  // Takes the next block. Only the last may be shorter than kBlockBytes.
  void AddBlock(std::string_view block);

  // May skip blocks that are known to be blank. Returns the next one's offset.
  uint64_t SkipZerosTo(uint64_t offset);

  bool has_record() const { return scan_.records > 0; }

  LogScan Finish() const;

 private:
  // The first fragment that does not check.
  struct Damage {
    uint64_t offset = 0;
    uint64_t claimed_end = 0;  // By its header, but within its block.
    bool lost_sector = false;  // Its share of some sector is all zeros.
    bool lacks_header = false;
    bool has_unknown_type = false;
    bool is_rest_blank = false;  // The rest of its block is blank.
    bool is_foreign = false;     // It is a good fragment of another log.
    // What the blocks behind it hold.
    bool in_record = false;  // A record whose fragments check so far.
    bool record_follows = false;
    bool log_goes_on = false;         // A block starts with this log's number.
    std::optional<SkipMatcher> skip;  // If it is zeros between two records.
  };

  void FollowFragments(std::string_view block, uint64_t block_offset);
  void Accept(const FragmentHeader& header, uint64_t end);
  bool IsOfAnotherLog(const FragmentHeader& header, std::string_view fragment);
  bool ExplainsBlockTrailer(std::string_view block,
                            uint64_t block_offset) const;
  static Damage Examine(std::string_view rest_of_block, uint64_t offset);
  void FindRecordBehindDamage(std::string_view block, size_t position,
                              size_t data_bytes);
  bool HasOwnLogNumber(std::string_view block) const;
  bool EndsSkip(std::string_view block);
  bool HasBadFragment() const;
  bool IsTornInPlace(const Damage& damage) const;
  bool IsTornAppend(const Damage& damage) const;
  Verdict Judge() const;

  std::optional<uint32_t> log_number_;
  bool began_at_start_;
  size_t header_bytes_ = kHeaderBytes;
  std::optional<Damage> damage_;
  bool has_unknown_type_ = false;
  // Where the data ends before it, if the last block is a lone Last fragment.
  std::optional<uint64_t> end_before_lone_last_;
  LogScan scan_;
};

// Whether a file of this size can be marked at all.
constexpr bool MayBeMarked(uint64_t size_bytes) {
  return size_bytes > 0 && size_bytes % kBlockBytes == 0;
}

// Reads only the last block.
[[nodiscard]] Errno IsMarked(int fd, uint64_t size_bytes, bool* marked);

// Whether the block at `offset` starts with a fragment whose checksum is right.
[[nodiscard]] Errno HasFragmentAt(int fd, uint64_t offset, bool* result);

// Reads all but holes. A read error is returned, never taken for zeros.
[[nodiscard]] Errno ScanLog(int fd, std::optional<uint64_t> log_number,
                            LogScan* scan);

// Like ScanLog, but reads only enough to answer LogScan::MayHoldRecords.
[[nodiscard]] Errno ScanToFirstRecord(int fd,
                                      std::optional<uint64_t> log_number,
                                      LogScan* scan);

// Scans a marked file's padding and the last kJudgedBytes of its data, or back
// to the last whole record, and counts only those records. Earlier damage can
// only be corruption, which the engine finds by itself. Only if it finds a tear
// does it read the rest, to look for an unknown type.
constexpr uint64_t kJudgedBytes = 4 * kMaxUnsyncedBytes;
[[nodiscard]] Errno ScanEndOfLog(int fd, uint64_t size_bytes,
                                 std::optional<uint64_t> log_number,
                                 LogScan* scan);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_LOG_SCAN_H_
