// prewal run

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "env/core/os/paths.h"
#include "env/core/policy/options.h"
#include "tools/common/command.h"
#include "tools/common/executable.h"

namespace prewal::tools {
namespace {

constexpr char kRunHelp[] =
    R"(Becomes COMMAND, with libprewal_preload.so added to LD_PRELOAD; the exit code is
then COMMAND's. It refuses a program that cannot take a preload: a fully static,
32-bit, setuid or setgid one, one with file capabilities, or one that is built
for another C library or processor.
)";

bool IsExecutableFile(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

// The file that execvp would run for `command`.
std::string FindExecutable(const std::string& command) {
  if (command.find('/') != std::string::npos) {
    Check(access(command.c_str(), X_OK) != 0 ? errno : 0, "run", command);
    Check(IsExecutableFile(command) ? 0 : EISDIR, "run", command);
    return command;
  }
  const char* search_path = std::getenv("PATH");
  std::istringstream directories(search_path != nullptr ? search_path
                                                        : "/bin:/usr/bin");
  for (std::string path; std::getline(directories, path, ':');) {
    path.append(path.empty() ? "./" : "/").append(command);
    if (IsExecutableFile(path)) return path;
  }
  throw Failure(ExitCode::kFailed, "cannot run " + command + ": not in PATH");
}

// The variable's value and then `addition`.
std::string Extended(const char* name, char separator,
                     const std::string& addition) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return addition;
  return addition.empty() ? value : value + (separator + addition);
}

// The preload would run on without a file that it cannot write. Here the user
// can still be told.
void RequireWritable(const char* option, const std::string& path,
                     bool is_replaced) {
  if (path.empty()) return;
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  if (!fs::is_directory(core::ParentOf(path), ignored) ||
      fs::is_directory(path, ignored) ||
      (is_replaced && fs::exists(status) && !fs::is_regular_file(status))) {
    throw Failure(ExitCode::kUsage, "bad value '" + path + "' for " + option +
                                        ": expected " +
                                        core::FindOption(option)->allowed +
                                        ", in a directory that exists");
  }
  // These are open already, perhaps as a socket or as another user's pipe.
  if (path == "/dev/stderr" || path == "/dev/stdout") return;
  const bool needs_parent = is_replaced || access(path.c_str(), F_OK) != 0;
  const std::string needed = needs_parent ? core::ParentOf(path) : path;
  Check(access(needed.c_str(), W_OK) != 0 ? errno : 0, "write", path);
}

ExitCode Become(const Words& operands, Words* /*lines*/, Json* /*json*/) {
  const std::string options = Extended("PREWAL_OPTIONS", ';', given.options);
  Options parsed;
  std::string error;
  if (!core::ParseOptions(options, &parsed, &error)) {
    throw Failure(ExitCode::kUsage, error.substr(error.find(' ') + 1));
  }
  RequireWritable("log_file", parsed.log_file, /*is_replaced=*/false);
  RequireWritable("metrics_file", parsed.metrics_file, /*is_replaced=*/true);
  const std::string program = FindExecutable(operands[0]);
  const std::string library = FindLibrary("libprewal_preload.so");
  std::string obstacle = ObstacleToPreloading(program);
  if (obstacle.empty()) obstacle = PlatformMismatch(program, library);
  if (library.find_first_of(" :") != std::string::npos) {
    obstacle = "LD_PRELOAD cannot hold the space or colon in " + library;
  }
  if (!obstacle.empty()) {
    throw Failure(ExitCode::kFailed, "the preload cannot work: " + obstacle);
  }

  setenv("PREWAL_OPTIONS", options.c_str(), 1);
  setenv("LD_PRELOAD", Extended("LD_PRELOAD", ':', library).c_str(), 1);
  Words words = operands;
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  execvp(program.c_str(), arguments.data());
  Check(errno, "run", program);
  return ExitCode::kFailed;
}

}  // namespace

Command RunCommand() {
  return {"run",
          "-- COMMAND...",
          1,
          SIZE_MAX,
          "Start a program with the preload",
          kRunHelp,
          {"options"},
          Become};
}

}  // namespace prewal::tools
