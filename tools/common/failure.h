#ifndef PREWAL_TOOLS_COMMON_FAILURE_H_
#define PREWAL_TOOLS_COMMON_FAILURE_H_

#include <stdexcept>
#include <string>

#include "env/core/os/io.h"

namespace prewal::tools {

// Scripts depend on the numbers; docs/prewal.1 lists them.
enum class ExitCode {
  kSuccess = 0,
  kFailed = 1,
  kUsage = 2,
  kInUse = 3,
  kCorrupt = 4,
  kTorn = 5,
  // Of `pause` with a command, as env(1) has them.
  kCommandNotRun = 125,
  kCommandNotRunnable = 126,
  kCommandNotFound = 127,
};

// Ends a subcommand. The message is one line that names the cause.
struct Failure : std::runtime_error {
  Failure(ExitCode code, const std::string& message)
      : std::runtime_error(message), exit_code(code) {}

  ExitCode exit_code;
};

// Throws "cannot ACTION PATH: REASON" unless `error` is 0.
inline void Check(core::Errno error, const std::string& action,
                  const std::string& path) {
  if (error == 0) return;
  throw Failure(ExitCode::kFailed, "cannot " + action + " " + path + ": " +
                                       core::ErrnoText(error));
}

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_FAILURE_H_
