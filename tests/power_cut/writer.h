#ifndef PREWAL_TESTS_POWER_CUT_WRITER_H_
#define PREWAL_TESTS_POWER_CUT_WRITER_H_

#include <string>

#include "tests/power_cut/ledger.h"

namespace prewal::test {

// The lines with which a writer asks its campaign to act. Any other is a
// complaint.
constexpr char kOutsiderCue[] = "cue: outsider";  // For the next event.
constexpr char kAccidentCue[] = "cue: accident";

// Runs the ledger's workload in four threads until the process ends. Timers
// send it the accident's signal, and SIGKILL if it hangs.
[[noreturn]] void WriteUntilAccident(Ledger* ledger,
                                     const std::string& directory,
                                     bool has_plugin);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_WRITER_H_
