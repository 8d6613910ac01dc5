#ifndef PREWAL_TESTS_POWER_CUT_OPENER_H_
#define PREWAL_TESTS_POWER_CUT_OPENER_H_

#include <optional>
#include <string>
#include <vector>

#include "tests/power_cut/recovery.h"
#include "tests/power_cut/route.h"
#include "tests/power_cut/snapshot.h"
#include "tests/support/process.h"

namespace prewal::test {

struct Opening {
  Way way;
  Strictness strictness;
  Recovery recovery;
  bool is_trim_refused = false;  // Then `recovery.refusal` is the command's.
};

// Opens crashed databases, in programs that last from one to the next.
class Opener {
 public:
  Opener(const Route& route, std::string ledger_path);

  // In every way and mode. The first is with prewal, in the engine's default
  // mode.
  std::vector<Opening> OpenInEveryWay(Snapshot* snapshot);

 private:
  Recovery Recover(const std::string& copy, Strictness strictness,
                   bool has_prewal);

  const Route route_;
  const std::string ledger_path_;
  std::optional<Subprocess> plain_program_;
  std::optional<Subprocess> preloaded_program_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_OPENER_H_
