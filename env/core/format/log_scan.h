#ifndef PREWAL_ENV_CORE_FORMAT_LOG_SCAN_H_
#define PREWAL_ENV_CORE_FORMAT_LOG_SCAN_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "env/core/format/log_format.h"
#include "env/core/format/skip.h"
#include "env/core/os/io.h"

// Finds where the log in a crashed file ends. A marked file is followed to the
// first fragment that does not check, at offset p; any other is shown as it is.
//
//   verdict  found                                the engine is shown
//   unknown  anywhere, a record of a new type     every byte
//   clean    only zeros from p on                 up to the last good fragment
//   torn     see below                            p + 1 bytes
//   foreign  a recyclable record of another log   every byte
//   rot      anything else                        every byte
//
// Torn: the last non-zero byte is within kMaxUnsyncedBytes of p, and either the
// fragment is zero from its start, the end of its header or a sector's start to
// that sector's end, or its last byte and all that follow are zero, or its
// header is zero and no whole record follows. The last happens if an append
// overtakes the write-back of its page, which Linux does not prevent.
//
// A skip (see skip.h) is no damage, and the log goes on behind it. One whose
// stretched record is cut short is a tear where its zeros begin, however many
// they are. So are zeros that end in a lone Last fragment, and what comes
// before those is judged as in a marked file.
//
// If the newest WAL is torn, or ends between the fragments of a record, and no
// whole record follows, it is shown up to its last whole record instead.
//
// Zeros up to a block's end are the engine's own padding if no header fits, or
// if the next block starts with a timestamp-size or predecessor record that did
// not. So a hole there that is shorter than such a record goes unnoticed. That
// takes an unsynced write of less than 6 bytes for each column family that the
// record introduces.

namespace prewal::core {

enum class Verdict {
  kClean,    // Good fragments, then zeros or nothing.
  kTorn,     // Damage that an interrupted write explains.
  kRot,      // Any other damage.
  kForeign,  // A recycled file: records of another log follow.
  kUnknown,  // A later engine's log, in which zeros may mean anything.
};

struct LogScan {
  Verdict verdict = Verdict::kClean;
  // Whether the file ends in a whole, blank block, as only a pre-sized one
  // does.
  bool marked = false;
  uint64_t file_bytes = 0;
  uint64_t records = 0;         // Whole ones, before any damage.
  uint64_t skips = 0;           // Before any damage.
  uint64_t record_end = 0;      // The end of the last whole record.
  uint64_t fragment_end = 0;    // The end of the last good fragment.
  uint64_t damage_offset = 0;   // The first bad fragment, if there is one.
  uint64_t data_end = 0;        // One past the last non-zero byte.
  bool record_follows = false;  // A whole one, behind a tear.
  // Whether no later WAL shows a byte. The scan cannot know; its caller may.
  bool is_newest = false;

  // Whether a marked log ends in a tear, or between the fragments of a record,
  // with no whole record behind.
  bool HasTornEnd() const;

  // The size of the stock file that an engine is shown in place of this one.
  uint64_t ShownBytes() const;
};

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

  LogScan Finish() const;

 private:
  // The first fragment that does not check.
  struct Damage {
    uint64_t offset = 0;
    uint64_t claimed_end = 0;  // By its header, but within its block.
    bool lost_sector = false;  // Zeros where a sector would have missed it.
    bool lacks_header = false;
    bool may_be_padding = false;
    bool unrecognised = false;  // The file does not begin like a log.
    bool in_record = false;     // Behind it, a record's fragments check so far.
    bool record_follows = false;
    std::optional<SkipMatcher> skip;  // If it is zeros between two records.
  };

  void FollowFragments(std::string_view block, uint64_t block_offset);
  void Accept(const FragmentHeader& header, uint64_t end);
  bool IsOfAnotherLog(const FragmentHeader& header, std::string_view fragment);
  bool ExplainsPadding(std::string_view block, uint64_t block_offset) const;
  static Damage Examine(std::string_view rest_of_block, uint64_t offset);
  void SearchDebris(std::string_view block, size_t position, size_t data_bytes);
  bool EndsSkip(std::string_view block);
  bool IsTorn(const Damage& damage) const;

  std::optional<uint32_t> log_number_;
  bool began_at_start_;
  size_t header_bytes_ = kHeaderBytes;
  std::optional<Damage> damage_;
  bool foreign_ = false;
  bool has_unknown_type_ = false;
  // Where the data ends before it, if the last block is a lone Last fragment.
  std::optional<uint64_t> end_before_lone_last_;
  LogScan scan_;
};

// Whether a file of this size can be marked at all.
constexpr bool MayBeMarked(uint64_t size_bytes) {
  return size_bytes > 0 && size_bytes % kBlockBytes == 0;
}

// The end of the hole at `offset`; `offset` if there is none that we know of.
uint64_t SkipHole(int fd, uint64_t offset);

// Reads only the last block.
[[nodiscard]] Errno IsMarked(int fd, uint64_t size_bytes, bool* marked);

// Reads all but holes. A read error is returned, never taken for zeros.
[[nodiscard]] Errno ScanLog(int fd, std::optional<uint64_t> log_number,
                            LogScan* scan);

// For a marked file: reads all of its tail but only the last kJudgedBytes of
// its data, or back to the start of a torn last record, and counts only those
// records. Earlier damage can only be rot, which the engine finds by itself.
// Only if it finds a tear does it read the rest, to look for an unknown type.
constexpr uint64_t kJudgedBytes = 4 * kMaxUnsyncedBytes;
[[nodiscard]] Errno ScanEndOfLog(int fd, uint64_t size_bytes,
                                 std::optional<uint64_t> log_number,
                                 LogScan* scan);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_LOG_SCAN_H_
