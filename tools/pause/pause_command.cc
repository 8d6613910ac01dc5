// prewal pause, prewal resume

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "env/core/policy/pause.h"
#include "tools/common/command.h"
#include "tools/common/find_databases.h"
#include "tools/pause/child.h"
#include "tools/pause/stock_wals.h"

namespace prewal::tools {
namespace {

constexpr char kPauseHelp[] =
    R"(Has each running database in or below DIR remove the padding from its WALs, and
returns once it is gone. Pre-sizing stays off, over WAL switches and restarts,
until 'prewal resume DIR'. Run it as the database's user or as root.

With a COMMAND, the pause lasts only while that runs, and the exit code is
COMMAND's. It is 125 if the padding could not be removed, and 126 or 127 if
COMMAND could not be started. A backup needs no pause.
)";

constexpr char kResumeHelp[] =
    R"(Ends the pause that 'prewal pause DIR' began. A busy database pre-sizes its WAL
again within three seconds.
)";

constexpr std::chrono::seconds kPauseTimeout(10);

// The databases in or below `path`, and whatever is paused there already. An
// empty `path` counts too, since it may get WALs.
std::vector<FoundDirectory> DirectoriesToPause(const std::string& path,
                                               Json* json) {
  Findings found = FindDatabases(path);
  Words notices;
  ReportLeftAlone(found.left_alone, &notices, json);
  for (const std::string& notice : notices) PrintNotice(notice);
  std::vector<FoundDirectory> directories;
  for (FoundDirectory& directory : found.directories) {
    if (directory.holds_wals || core::HasPauseFile(directory.fd.get()) ||
        std::filesystem::is_empty(directory.path)) {
      directories.push_back(std::move(directory));
    }
  }
  if (directories.empty()) {
    throw Failure(ExitCode::kFailed,
                  "there is no WAL in " + path +
                      " or below it; name the directory that holds "
                      "the .log files");
  }
  return directories;
}

// Creates or removes it durably, since a pause outlasts a power cut.
void SetPauseFile(const FoundDirectory& directory, bool is_set) {
  const int fd = directory.fd.get();
  if (core::HasPauseFile(fd) == is_set) return;
  const int result = is_set
                         ? mknodat(fd, core::kPauseFileName, S_IFREG | 0644, 0)
                         : unlinkat(fd, core::kPauseFileName, 0);
  if (result != 0 && errno != (is_set ? EEXIST : ENOENT)) {
    const core::Errno error = errno;
    Check(error, is_set ? "create" : "remove",
          directory.path + "/" + core::kPauseFileName);
  }
  Check(core::SyncFile(fd, core::SyncKind::kDataAndMetadata), "sync",
        directory.path);
}

// Waits for the padding to go. That takes a thread of its own, since a call on
// a hung disk has no timeout.
void AwaitStock(const FoundDirectory& directory) {
  std::packaged_task<Words()> task(
      [fd = directory.fd.get(), path = directory.path,
       writer = directory.writer] { return AwaitStockWals(fd, path, writer); });
  std::future<Words> leftovers = task.get_future();
  std::thread thread(std::move(task));
  if (leftovers.wait_for(kPauseTimeout) != std::future_status::ready) {
    thread.detach();
    throw Failure(
        ExitCode::kFailed,
        "the WALs in " + directory.path + " are still padded after " +
            std::to_string(kPauseTimeout.count()) +
            " seconds; their writer may be stopped, or its disk full or hung");
  }
  thread.join();
  for (const std::string& path : leftovers.get()) {
    PrintNotice(path +
                " keeps the padding that a crash left, until the database "
                "starts or you run 'prewal trim'");
  }
}

ExitCode PauseAround(const Words& operands, Json* json) {
  std::vector<FoundDirectory> directories;
  try {
    directories = DirectoriesToPause(operands[0], json);
    for (const FoundDirectory& directory : directories) {
      Check(core::SetPauseLock(directory.fd.get(), true), "lock",
            directory.path);
    }
    for (const FoundDirectory& directory : directories) AwaitStock(directory);
  } catch (const std::exception& failure) {
    // The code must differ from 1, with which backup tools report a warning.
    throw Failure(ExitCode::kCommandNotRun,
                  std::string(failure.what()) + "; the command was not run");
  }
  const int exit_code = RunChild({operands.begin() + 1, operands.end()});
  (*json)["exit_code"] = exit_code;
  return static_cast<ExitCode>(exit_code);
}

ExitCode PauseWals(const Words& operands, Words* lines, Json* json) {
  if (operands.size() > 1) return PauseAround(operands, json);
  const std::vector<FoundDirectory> directories =
      DirectoriesToPause(operands[0], json);
  for (const FoundDirectory& directory : directories) {
    SetPauseFile(directory, true);
  }
  for (const FoundDirectory& directory : directories) {
    try {
      AwaitStock(directory);
    } catch (const Failure& failure) {
      throw Failure(ExitCode::kFailed,
                    std::string(failure.what()) +
                        "; the pause stays requested until 'prewal resume'");
    }
    lines->push_back(directory.path + ": paused until 'prewal resume'");
    (*json)["directories"].push_back(
        {{"path", directory.path}, {"paused", true}});
  }
  return ExitCode::kSuccess;
}

ExitCode ResumeWals(const Words& operands, Words* lines, Json* json) {
  for (const FoundDirectory& directory :
       DirectoriesToPause(operands[0], json)) {
    std::string outcome = core::HasPauseFile(directory.fd.get())
                              ? "resumed"
                              : "it was not paused";
    SetPauseFile(directory, false);
    const bool is_paused = core::HasPauseLock(directory.fd.get());
    if (is_paused)
      outcome = "paused until the command of a 'prewal pause' ends";
    lines->push_back(directory.path + ": " + outcome);
    (*json)["directories"].push_back(
        {{"path", directory.path}, {"paused", is_paused}});
  }
  return ExitCode::kSuccess;
}

}  // namespace

Command PauseCommand() {
  Command command = {"pause",
                     "DIR [-- COMMAND...]",
                     1,
                     SIZE_MAX,
                     "Stop pre-sizing, until resumed or while a command runs",
                     kPauseHelp,
                     {},
                     PauseWals};
  command.max_operands_before_dashes = 1;
  return command;
}

Command ResumeCommand() {
  return {"resume", "DIR", 1, 1, "End a pause", kResumeHelp, {}, ResumeWals};
}

}  // namespace prewal::tools
