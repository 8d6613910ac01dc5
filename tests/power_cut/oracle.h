#ifndef PREWAL_TESTS_POWER_CUT_ORACLE_H_
#define PREWAL_TESTS_POWER_CUT_ORACLE_H_

#include <string>
#include <vector>

#include "tests/power_cut/crashed_wal.h"
#include "tests/power_cut/opener.h"
#include "tests/power_cut/route.h"
#include "tests/power_cut/workload.h"

// The promises of docs/durability.md, and the exceptions that stock has too.
// The control is held to the same rules.

namespace prewal::test {

// What was written, and what an accident left of it.
struct Aftermath {
  Route::Engine engine = Route::Engine::kRocksDb;
  Accident accident = Accident::kPowerCut;
  bool is_on_ext4 = false;
  bool lacks_journal = false;
  bool tracks_wals = false;
  std::vector<Write> writes;
  std::vector<CrashedWal> wals;  // Oldest first.
};

struct Judgement {
  std::vector<size_t> lost;  // Writes that had to survive.
  // Whether it has a write but lacks one that was acknowledged before that
  // began. This and a refusal are violations only where `violation` says so.
  bool has_gap = false;
  std::string violation;  // Empty if all is as promised.
};

// Whether a WAL shows the records of a deleted one. Without a journal, a new
// name or size can reach the disk before the inode or the data does. Stock then
// refuses or replays them too, so only a loss is a violation.
bool HasStaleRecords(const Aftermath& aftermath);

Judgement JudgeOpening(const Aftermath& aftermath, const Opening& opening);

// What is wrong with the WALs themselves, or nothing.
std::string JudgeWals(const Aftermath& aftermath);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_ORACLE_H_
