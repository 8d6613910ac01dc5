#include "tools/command_line.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

namespace prewal::tools {
namespace {

constexpr char kExitCodes[] = R"(
Exit codes:
  0  success
  1  a missing path, a wrong kind of file, no permission or an I/O error
  2  a wrong command line
  3  the database is running (trim)
  4  a WAL is corrupt
  5  a WAL is torn, and none is corrupt (inspect)
)";

struct Definition {
  const char* meaning;
  bool is_switch;
  bool (*set)(const std::string& value);  // Returns whether it is allowed.
};

template <bool Flags::*kField>
bool SetSwitch(const std::string& value) {
  given.*kField = value == "true";
  return value == "true" || value == "false";
}

bool SetOptions(const std::string& value) {
  given.options = value;
  return true;
}

bool SetSeconds(const std::string& value) {
  char* end = nullptr;
  given.seconds = std::strtod(value.c_str(), &end);
  return !value.empty() && *end == '\0';
}

const std::map<std::string, Definition>& Definitions() {
  static const std::map<std::string, Definition> definitions = {
      {"details",
       {"Also print every measurement", true, SetSwitch<&Flags::details>}},
      {"dry_run",
       {"Check and report, but change nothing", true,
        SetSwitch<&Flags::dry_run>}},
      {"json",
       {"Print the result, or the error, as one JSON object", true,
        SetSwitch<&Flags::json>}},
      {"options",
       {"prewal's options, after any in PREWAL_OPTIONS", false, SetOptions}},
      {"seconds",
       {"About how long to measure; 30 by default", false, SetSeconds}},
  };
  return definitions;
}

struct Flag {
  std::string typed;  // Without any value.
  std::string name;
  std::optional<std::string> value;
};

// Reads the flag at `*index`, and moves on if the next word is its value.
Flag ReadFlag(const Words& words, size_t* index) {
  const std::string& word = words[*index];
  const size_t equals = word.find('=');
  Flag flag;
  flag.typed = word.substr(0, equals);
  flag.name = flag.typed.substr(word[1] == '-' ? 2 : 1);
  std::replace(flag.name.begin(), flag.name.end(), '-', '_');
  if (Definitions().count(flag.name) == 0) return flag;
  if (equals != std::string::npos) {
    flag.value = word.substr(equals + 1);
  } else if (Definitions().at(flag.name).is_switch) {
    flag.value = "true";
  } else if (*index + 1 < words.size()) {
    flag.value = words[++*index];
  }
  return flag;
}

[[noreturn]] void Reject(const Command* command, const std::string& cause) {
  const std::string name = command != nullptr ? command->name + " " : "";
  throw Failure(ExitCode::kUsage, cause + "; see 'prewal " + name + "--help'");
}

void Set(const Command* command, const Flag& flag) {
  if (!flag.value) Reject(command, flag.typed + " needs a value");
  if (!Definitions().at(flag.name).set(*flag.value)) {
    Reject(command, "'" + *flag.value + "' is no value for " + flag.typed);
  }
}

void Apply(const Flag& flag, Invocation* invocation) {
  const Command* command = invocation->command;
  if (flag.name == "help" || flag.name == "h") {
    invocation->help = true;
  } else if (flag.name == "version") {
    invocation->version = true;
  } else if (command != nullptr &&
             std::count(command->flags.begin(), command->flags.end(),
                        flag.name) > 0) {
    Set(command, flag);
  } else {
    Reject(command, "unknown flag " + flag.typed);
  }
}

void CheckOperands(const Command* command, const Words& operands) {
  if (command == nullptr) Reject(command, "no command given");
  // An empty word is most likely a variable that was not set.
  if (operands.size() < command->min_operands ||
      (command->min_operands > 0 && operands[0].empty())) {
    Reject(command, command->name + " needs " + command->operands);
  }
  if (operands.size() > command->max_operands) {
    Reject(command,
           "unexpected argument '" + operands[command->max_operands] + "'");
  }
}

void CheckDashes(const Command& command, const Words& operands, bool has_dashes,
                 size_t words_after_dashes) {
  const size_t limit = command.max_operands_before_dashes;
  if (limit == SIZE_MAX) return;
  if (operands.size() > limit + words_after_dashes) {
    Reject(&command, "unexpected argument '" + operands[limit] +
                         "'; a command goes after --");
  }
  if (has_dashes && words_after_dashes == 0) {
    Reject(&command, "no command follows --");
  }
}

std::string HelpRow(std::string term, const std::string& meaning) {
  constexpr size_t kTermColumns = 25;
  term.resize(std::max(term.size(), kTermColumns), ' ');
  return "  " + term + "  " + meaning + "\n";
}

std::string FlagHelp(Words names) {
  names.emplace_back("json");
  std::string text = "\nFlags:\n";
  for (const std::string& name : names) {
    const Definition& flag = Definitions().at(name);
    text +=
        HelpRow("--" + name + (flag.is_switch ? "" : "=VALUE"), flag.meaning);
  }
  return text + HelpRow("--help", "Print this help") +
         HelpRow("--version", "Print the version");
}

}  // namespace

Invocation ParseCommandLine(const std::vector<Command>& commands,
                            const Words& words) {
  Invocation invocation;
  Words& operands = invocation.operands;
  std::vector<Flag> flags;
  bool flags_ended = false;
  size_t words_after_dashes = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    if (flags_ended || words[i].size() < 2 || words[i][0] != '-') {
      operands.push_back(words[i]);
    } else if (words[i] == "--") {
      flags_ended = true;
      words_after_dashes = words.size() - i - 1;
    } else if (Flag flag = ReadFlag(words, &i); flag.name == "json") {
      Set(nullptr, flag);
    } else {
      flags.push_back(std::move(flag));
    }
  }
  if (!operands.empty()) {
    for (const Command& command : commands) {
      if (command.name == operands[0]) invocation.command = &command;
    }
    if (invocation.command == nullptr) {
      Reject(nullptr, "unknown command '" + operands[0] + "'");
    }
    operands.erase(operands.begin());
  }
  for (const Flag& flag : flags) Apply(flag, &invocation);
  if (!invocation.help && !invocation.version) {
    CheckOperands(invocation.command, operands);
    CheckDashes(*invocation.command, operands, flags_ended, words_after_dashes);
  }
  return invocation;
}

std::string OverallHelp(const std::vector<Command>& commands) {
  std::string text =
      "Usage: prewal COMMAND [FLAGS] ARGUMENTS\n\n"
      "Tools for pre-sized write-ahead logs (WALs).\n\n"
      "Commands ('prewal COMMAND --help' says more):\n";
  for (const Command& command : commands) {
    text += HelpRow(command.name + " " + command.operands, command.summary);
  }
  return text + FlagHelp({}) + kExitCodes;
}

std::string CommandHelp(const Command& command) {
  return "Usage: prewal " + command.name + " [FLAGS] " + command.operands +
         "\n\n" + command.description + FlagHelp(command.flags) + kExitCodes;
}

}  // namespace prewal::tools
