#ifndef PREWAL_ENV_CORE_FORMAT_VERDICT_H_
#define PREWAL_ENV_CORE_FORMAT_VERDICT_H_

#include <cstdint>

// The one judge of a WAL that a crash left. The scan (log_scan.h) gives the
// verdict, which `prewal inspect` prints. This table says how much of the file
// recovery shows to the engine, and how much `prewal trim` keeps:
//
//   verdict   file    newest  record follows  recovery    trim
//   clean     marked                          record_end  record_end
//   clean     plain                           all         record_end
//   torn      marked  yes     no              record_end  record_end
//   torn      marked  yes     yes             tear_end    record_end
//   torn      marked  no                      tear_end    tear_end
//   torn      plain   yes                     all         record_end
//   torn      plain   no                      all         tear_end
//   corrupt                                   all         all, and it refuses
//   recycled                                  all         all
//   unknown                                   all         all
//
// A WAL is the newest if no later one may hold records. A file that is cut at
// `record_end` is a stock one whose last append never reached the disk. An
// older WAL must go on looking torn, or replay would run over the gap into the
// next one.
//
// Recovery does less than trim in two cases, because nobody has asked it to
// overrule the engine's recovery mode. A plain WAL is what stock would have
// left, so it is the engine's to judge. And a hole with a whole record behind
// it may be corruption of synced records, which a strict mode must report.

namespace prewal::core {

enum class Verdict {
  kClean,     // Whole records, and then padding or nothing.
  kTorn,      // Damage that an interrupted write explains.
  kCorrupt,   // Any other damage.
  kRecycled,  // Whole records, and then what an older log left in the file.
  kUnknown,   // A later engine's log, in which zeros may mean anything.
};

enum class Cutter { kRecovery, kTrimCommand };

// What a scan has found.
struct LogScan {
  Verdict verdict = Verdict::kClean;
  // Whether the file ends in a whole, blank block, as only a padded one does.
  bool marked = false;
  uint64_t file_bytes = 0;
  uint64_t records = 0;       // Whole ones, before any damage.
  uint64_t skips = 0;         // Before any damage.
  uint64_t record_end = 0;    // The end of the last whole record.
  uint64_t fragment_end = 0;  // The end of the last good fragment.
  uint64_t data_end = 0;      // One past the last non-zero byte.
  // Where the first bad or missing fragment begins, if torn or corrupt.
  uint64_t damage_offset = 0;
  // If torn, a size at which the file ends inside the torn record.
  uint64_t tear_end = 0;
  bool record_follows = false;  // A whole one lies behind the damage.
  // The scan cannot know this. Its caller asks IsNewest.
  bool is_newest = false;

  // No cut changes the answer, so WALs can be judged and cut in any order.
  bool MayHoldRecords() const {
    return records > 0 || verdict == Verdict::kCorrupt ||
           verdict == Verdict::kUnknown;
  }

  // The table above.
  uint64_t KeptBytes(Cutter cutter) const {
    const bool is_recovery = cutter == Cutter::kRecovery;
    if (is_recovery && !marked) return file_bytes;
    if (verdict == Verdict::kClean) return record_end;
    if (verdict != Verdict::kTorn) return file_bytes;
    if (is_recovery && record_follows) return tear_end;
    return is_newest ? record_end : tear_end;
  }

  // The size of the stock file that an engine is shown in place of this one.
  uint64_t ShownBytes() const { return KeptBytes(Cutter::kRecovery); }

  // Whether that stock file is whole although this one is torn.
  bool HidesTear() const {
    return verdict == Verdict::kTorn && ShownBytes() == record_end;
  }
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_VERDICT_H_
