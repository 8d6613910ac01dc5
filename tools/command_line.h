#ifndef PREWAL_TOOLS_COMMAND_LINE_H_
#define PREWAL_TOOLS_COMMAND_LINE_H_

#include <vector>

#include "tools/common/command.h"

namespace prewal::tools {

struct Invocation {
  const Command* command = nullptr;  // Null only with `help` or `version`.
  Words operands;
  bool help = false;
  bool version = false;
};

// Sets `given` from the flags in `words`, or throws a usage Failure. It sets
// --json even then, so that the failure can be printed as JSON.
Invocation ParseCommandLine(const std::vector<Command>& commands,
                            const Words& words);

std::string OverallHelp(const std::vector<Command>& commands);
std::string CommandHelp(const Command& command);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMAND_LINE_H_
