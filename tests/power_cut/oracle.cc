#include "tests/power_cut/oracle.h"

#include <algorithm>
#include <set>

namespace prewal::test {
namespace {

template <typename Predicate>
bool AnyWal(const Aftermath& aftermath, const Predicate& predicate) {
  return std::any_of(aftermath.wals.begin(), aftermath.wals.end(), predicate);
}

bool Precedes(const Write& earlier, const Write& later) {
  return earlier.acknowledged != 0 && earlier.acknowledged < later.began;
}

// A failed write leaves a hole in any file. And an engine that is destroyed in
// the middle of a write appends its buffer again, maybe out of frame.
bool MayBeCorrupt(const Aftermath& aftermath) {
  return aftermath.accident == Accident::kFailingDisk ||
         aftermath.accident == Accident::kExit;
}

// Where that buffer does fit, RocksDB 11 and any engine with assertions refuse
// in every mode. scripts/soak compares how often with the control.
bool HasRepeatedItself(const Aftermath& aftermath) {
  return aftermath.accident == Accident::kExit &&
         AnyWal(aftermath, [](const CrashedWal& wal) { return wal.stutters; });
}

// ext4 records an append's size before the data is on the disk, so another
// file's journal commit can leave a plain file whose last pages read as zeros,
// the first of them maybe in part.
bool HasExt4Zeros(const Aftermath& aftermath, const CrashedWal& wal) {
  constexpr uint64_t kPageBytes = 4096;
  return aftermath.is_on_ext4 && IsOfTheDisk(aftermath.accident) &&
         !wal.scan.marked && wal.hole_offset &&
         wal.scan.data_end <= core::RoundUp(*wal.hole_offset + 1, kPageBytes);
}

// Without a journal, nothing orders an append's data before its size, so the
// unsynced end of a plain file, or new padding, may hold whatever the disk did.
bool HasScrambledEnd(const Aftermath& aftermath) {
  return aftermath.lacks_journal &&
         AnyWal(aftermath, [](const CrashedWal& wal) {
           return wal.scan.marked ? wal.scan.verdict == core::Verdict::kCorrupt
                                  : wal.IsDamaged();
         });
}

// Whether the engine meets a record that is partly zeros, not just cut short.
bool MeetsZeros(const Aftermath& aftermath, Way way) {
  return AnyWal(aftermath, [&](const CrashedWal& wal) {
    if (way == Way::kAfterTrim || !wal.IsDamaged()) return false;
    return wal.scan.marked ? way == Way::kWithoutPrewal
                           : HasExt4Zeros(aftermath, wal);
  });
}

// Whether a WAL that the engine is shown ends in anything but a whole record.
bool MeetsTear(const Aftermath& aftermath, Way way) {
  // `trim` leaves a tear only where records follow.
  bool is_shown = way != Way::kAfterTrim;
  // prewal hides the torn end of a padded WAL if no later one has a record.
  bool may_hide = way == Way::kWithPrewal;
  for (auto wal = aftermath.wals.rbegin(); wal != aftermath.wals.rend();
       ++wal) {
    const bool is_torn =
        wal->IsDamaged() ||
        (!wal->scan.marked && wal->scan.file_bytes > wal->scan.record_end);
    const bool is_hidden =
        may_hide && wal->scan.marked && wal->stranded.empty();
    if (is_torn && is_shown && !is_hidden) return true;
    may_hide = may_hide && wal->scan.records == 0;
    is_shown = is_shown || wal->scan.records > 0;
  }
  return false;
}

// Without a journal, what lies behind damage may be another file's records.
bool MayShowStaleDebris(const Aftermath& aftermath, const Opening& opening) {
  return aftermath.lacks_journal &&
         (HasScrambledEnd(aftermath) || MeetsZeros(aftermath, opening.way));
}

// Whether a WAL has lost an unsynced end that the next one knows of.
bool MissesTrackedBytes(const Aftermath& aftermath) {
  const std::vector<CrashedWal>& wals = aftermath.wals;
  for (size_t i = 1; i < wals.size(); ++i) {
    if (wals[i - 1].scan.record_end < wals[i].predecessor_bytes &&
        !wals[i - 1].scan.marked) {
      return aftermath.tracks_wals && IsOfTheDisk(aftermath.accident);
    }
  }
  return false;
}

bool MayRefuse(const Aftermath& aftermath, const Opening& opening) {
  if (HasRepeatedItself(aftermath) && !opening.is_trim_refused) return true;
  const bool reads_past_damage = opening.strictness == Strictness::kSkipAny ||
                                 opening.strictness == Strictness::kLenient;
  if (reads_past_damage && MayShowStaleDebris(aftermath, opening)) return true;
  if (!opening.recovery.defect.empty()) return false;
  const bool is_corrupt =
      HasScrambledEnd(aftermath) ||
      (MayBeCorrupt(aftermath) && AnyWal(aftermath, [](const CrashedWal& wal) {
         return wal.IsDamaged();
       }));
  if (opening.is_trim_refused) {
    // In a plain WAL, data behind a hole cannot be told from corruption.
    return is_corrupt || AnyWal(aftermath, [&](const CrashedWal& wal) {
             return HasExt4Zeros(aftermath, wal) &&
                    wal.scan.data_end > wal.hole_offset;
           });
  }
  switch (opening.strictness) {
    case Strictness::kAbsolute:
      return MeetsTear(aftermath, opening.way) || is_corrupt ||
             MissesTrackedBytes(aftermath);
    case Strictness::kTolerateTail:
    case Strictness::kParanoid:
      return MeetsZeros(aftermath, opening.way) || is_corrupt ||
             MissesTrackedBytes(aftermath);
    case Strictness::kSkipAny:
      // RocksDB keeps its running hash when it drops a record's first
      // fragments, and then takes the next long record for corrupt.
      return MeetsZeros(aftermath, opening.way) &&
             opening.recovery.refusal.find("Write batch content corrupted") !=
                 std::string::npos;
    default:
      return false;
  }
}

std::vector<size_t> LostWrites(const Aftermath& aftermath,
                               const Recovery& recovery) {
  // RocksDB's sync covers all earlier writes. LevelDB's covers only those in
  // the same log, and to lose one of them is a gap.
  Write last_synced;
  for (const Write& write : aftermath.writes) {
    if (aftermath.engine == Route::Engine::kRocksDb && write.sync &&
        write.acknowledged != 0 && write.began > last_synced.began) {
      last_synced = write;
    }
  }
  std::vector<size_t> lost;
  for (size_t i = 0; i < aftermath.writes.size(); ++i) {
    const Write& write = aftermath.writes[i];
    const bool is_promised = write.was_recovered ||
                             Precedes(write, last_synced) ||
                             (write.acknowledged != 0 &&
                              (write.sync || !IsOfTheDisk(aftermath.accident)));
    if (is_promised && recovery.writes[i] != Recovery::kPresent) {
      lost.push_back(i);
    }
  }
  return lost;
}

// Stock goes on from a WAL that has lost its unsynced end into the next.
// Returns the first WAL that it may so reach without `missing`, if any.
size_t FirstWalBehind(const Aftermath& aftermath, Strictness strictness,
                      const Write& missing) {
  const bool stops_at_tear = strictness == Strictness::kPointInTime ||
                             strictness == Strictness::kAbsolute;
  const std::vector<CrashedWal>& wals = aftermath.wals;
  size_t first = wals.size();
  for (size_t i = wals.size(); i-- > 0;) {
    const CrashedWal& wal = wals[i];
    bool has_earlier = false;
    bool has_later = false;
    for (const size_t index : wal.writes) {
      has_earlier |= Precedes(aftermath.writes.at(index), missing);
      has_later |= Precedes(missing, aftermath.writes.at(index));
    }
    if (!has_later && !wal.scan.marked &&
        (!stops_at_tear || !wal.IsDamaged() || HasExt4Zeros(aftermath, wal))) {
      first = i + 1;
    }
    if (has_earlier) break;
  }
  return first;
}

void JudgeGaps(const Aftermath& aftermath, const Opening& opening,
               Judgement* judgement) {
  const std::vector<Write>& writes = aftermath.writes;
  const std::string& found = opening.recovery.writes;
  const bool may_cross_holes =
      aftermath.accident == Accident::kFailingDisk ||
      HasScrambledEnd(aftermath) ||
      (IsOfTheDisk(aftermath.accident) && MeetsZeros(aftermath, opening.way));
  for (size_t missing = 0; missing < writes.size(); ++missing) {
    if (found[missing] == Recovery::kPresent ||
        writes[missing].acknowledged == 0) {
      continue;
    }
    std::vector<bool> is_excused(writes.size(), may_cross_holes);
    for (size_t i =
             FirstWalBehind(aftermath, opening.strictness, writes[missing]);
         i < aftermath.wals.size(); ++i) {
      for (const size_t index : aftermath.wals[i].writes) {
        is_excused.at(index) = true;
      }
    }
    for (size_t i = 0; i < writes.size(); ++i) {
      if (found[i] != Recovery::kPresent ||
          !Precedes(writes[missing], writes[i])) {
        continue;
      }
      judgement->has_gap = true;
      if (is_excused[i]) continue;
      judgement->violation = "a gap: it has " + KeyOf(i) +
                             " but not the earlier " + KeyOf(missing);
      return;
    }
  }
}

// A tear may pass for the log's end only if no whole record lies behind it.
bool HidesTear(const Aftermath& aftermath, const Opening& opening) {
  return opening.way == Way::kWithPrewal &&
         opening.strictness == Strictness::kAbsolute &&
         AnyWal(aftermath, [&](const CrashedWal& wal) {
           return wal.scan.marked && !wal.stranded.empty() &&
                  !MayBeCorrupt(aftermath) &&
                  opening.recovery.writes[wal.stranded[0]] == Recovery::kAbsent;
         });
}

}  // namespace

bool HasStaleRecords(const Aftermath& aftermath) {
  if (!aftermath.lacks_journal) return false;
  Write previous;
  std::set<size_t> seen;
  for (const CrashedWal& wal : aftermath.wals) {
    // A MANIFEST has the same format.
    if (wal.scan.records > wal.writes.size()) return true;
    for (size_t i = 0; i < wal.writes.size(); ++i) {
      if (wal.writes[i] >= aftermath.writes.size()) return true;
      const Write& write = aftermath.writes[wal.writes[i]];
      if (write.began == 0 || write.value_bytes != wal.value_bytes[i] ||
          Precedes(write, previous) || !seen.insert(wal.writes[i]).second) {
        return true;
      }
      previous = write;
    }
  }
  return false;
}

Judgement JudgeOpening(const Aftermath& aftermath, const Opening& opening) {
  const Recovery& recovery = opening.recovery;
  Judgement judgement;
  if (!recovery.refusal.empty()) {
    if (!MayRefuse(aftermath, opening) && !HasStaleRecords(aftermath)) {
      judgement.violation =
          "refused: " + recovery.refusal + " " + recovery.defect;
    }
    return judgement;
  }
  judgement.lost = LostWrites(aftermath, recovery);
  if (!judgement.lost.empty()) {
    judgement.violation = "lost " + std::to_string(judgement.lost.size()) +
                          " writes, first " + KeyOf(judgement.lost.front());
  } else if (HasStaleRecords(aftermath) ||
             (!recovery.defect.empty() &&
              MayShowStaleDebris(aftermath, opening))) {
    return judgement;
  } else if (!recovery.defect.empty()) {
    judgement.violation = recovery.defect;
  } else if (HidesTear(aftermath, opening)) {
    judgement.violation = "opened, though whole records lie behind a tear";
  } else {
    JudgeGaps(aftermath, opening, &judgement);
  }
  return judgement;
}

std::string JudgeWals(const Aftermath& aftermath) {
  for (const CrashedWal& wal : aftermath.wals) {
    if (wal.scan.marked && wal.scan.verdict != core::Verdict::kClean &&
        wal.scan.verdict != core::Verdict::kTorn && !MayBeCorrupt(aftermath) &&
        !HasScrambledEnd(aftermath)) {
      return "the scan takes a crash for corruption in " + wal.name;
    }
  }
  return "";
}

}  // namespace prewal::test
