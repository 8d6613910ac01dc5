#ifndef PREWAL_TESTS_POWER_CUT_ORACLE_H_
#define PREWAL_TESTS_POWER_CUT_ORACLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tests/power_cut/route.h"

namespace prewal::test {

enum class Accident {
  kKill,  // SIGKILL: the kernel keeps every byte.
  kPowerCut,
  kFailingDisk,  // Some writes get EIO, and later the power is cut.
};

struct Findings {
  bool has_marked_wal = false;
  bool has_torn_wal = false;  // A marked one.
  // Whether a WAL without a tail lost its unsynced end, and replay went on into
  // the next. Stock does the same.
  bool has_stock_gap = false;
  bool has_loss = false;
  std::vector<std::string> violations;  // Losses included.

  // Where the next writer goes on. 0 if it needs a new database.
  int64_t next_key = 0;
};

// Judges the database that an accident left. The keys below `promised_keys`
// must be there.
Findings Examine(const Route& route, const std::string& directory,
                 Accident accident, int64_t promised_keys);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_ORACLE_H_
