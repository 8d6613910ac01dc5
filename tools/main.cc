// The prewal command. docs/commands.md is its manual.

#include <algorithm>
#include <cctype>
#include <iostream>
#include <nlohmann/json.hpp>

#include "prewal/export.h"
#include "prewal/version.h"
#include "tools/command_line.h"

// Makes a preload that we inherit, as in a container, keep out of the way.
extern "C" PREWAL_EXPORT const bool prewal_sees_real_files = true;

namespace prewal::tools {
namespace {

std::vector<Command> Commands() {
  return {
      ProbeCommand(),  RunCommand(),     StatusCommand(), PauseCommand(),
      ResumeCommand(), InspectCommand(), TrimCommand(),
  };
}

// A path may hold any byte, but must not break a line or steer a terminal.
void PrintLine(std::ostream& out, std::string line) {
  std::replace_if(
      line.begin(), line.end(),
      [](unsigned char letter) { return std::iscntrl(letter) != 0; }, '?');
  out << line + '\n';
}

void PrintJson(const Json& json) {
  std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

ExitCode Run(const Words& words) {
  const std::vector<Command> commands = Commands();
  const Invocation invocation = ParseCommandLine(commands, words);
  if (invocation.help) {
    std::cout << (invocation.command != nullptr
                      ? CommandHelp(*invocation.command)
                      : OverallHelp(commands));
    return ExitCode::kSuccess;
  }
  Words lines;
  Json json = Json::object();
  ExitCode exit_code = ExitCode::kSuccess;
  if (invocation.version) {
    lines.emplace_back("prewal " PREWAL_VERSION);
    json["version"] = PREWAL_VERSION;
  } else {
    exit_code = invocation.command->run(invocation.operands, &lines, &json);
  }
  if (given.json) {
    PrintJson(json);
  } else {
    for (const std::string& line : lines) PrintLine(std::cout, line);
  }
  return exit_code;
}

ExitCode Report(ExitCode exit_code, const std::string& message) {
  if (given.json) {
    PrintJson({{"error", message}, {"exit_code", static_cast<int>(exit_code)}});
  } else {
    PrintNotice(message);
  }
  return exit_code;
}

ExitCode Main(const Words& words) {
  ExitCode exit_code = ExitCode::kFailed;
  try {
    exit_code = Run(words);
  } catch (const Failure& failure) {
    exit_code = Report(failure.exit_code, failure.what());
  } catch (const std::exception& exception) {
    exit_code = Report(ExitCode::kFailed, exception.what());
  }
  if (std::cout.flush()) return exit_code;
  PrintLine(std::cerr, "prewal: cannot write to standard output");
  return ExitCode::kFailed;
}

}  // namespace

void PrintNotice(const std::string& message) {
  PrintLine(std::cerr, "prewal: " + message);
}

}  // namespace prewal::tools

int main(int argc, char** argv) {
  return static_cast<int>(prewal::tools::Main({argv + 1, argv + argc}));
}
