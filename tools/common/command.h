#ifndef PREWAL_TOOLS_COMMON_COMMAND_H_
#define PREWAL_TOOLS_COMMON_COMMAND_H_

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tools/common/failure.h"

// A subcommand is a folder that defines one of the functions at the end of this
// file, and a row in the table in main.cc.

namespace prewal::tools {

using Json = nlohmann::ordered_json;
using Words = std::vector<std::string>;

// The values of every subcommand's flags. command_line.cc names and sets them.
struct Flags {
  bool details = false;
  bool dry_run = false;
  bool json = false;
  std::string options;
  double seconds = 30;
};

inline Flags given;

struct Command {
  std::string name;
  std::string operands;  // As the usage line shows them.
  size_t min_operands;
  size_t max_operands;
  std::string summary;
  std::string description;
  Words flags;  // The names of its flags, other than --json.
  // Gives its result in both forms; one is printed. May throw Failure.
  ExitCode (*run)(const Words& operands, Words* lines, Json* json);
  // Any more are a command line of their own, and must follow "--".
  size_t max_operands_before_dashes = SIZE_MAX;
};

// Prints a line on standard error at once.
void PrintNotice(const std::string& message);

Command InspectCommand();
Command PauseCommand();
Command ProbeCommand();
Command ResumeCommand();
Command RunCommand();
Command StatusCommand();
Command TrimCommand();

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_COMMAND_H_
