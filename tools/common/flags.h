#ifndef PREWAL_TOOLS_COMMON_FLAGS_H_
#define PREWAL_TOOLS_COMMON_FLAGS_H_

#include <string>

namespace prewal::tools {

// The values of every subcommand's flags. command_line.cc names and sets them.
struct Flags {
  bool dry_run = false;
  bool json = false;
  std::string options;
  double seconds = 30;
};

inline Flags given;

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_FLAGS_H_
