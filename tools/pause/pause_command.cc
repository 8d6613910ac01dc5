// prewal pause, prewal resume

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "env/core/policy/pause.h"
#include "tools/common/command.h"
#include "tools/common/writers.h"
#include "tools/pause/child.h"
#include "tools/pause/stock_wals.h"

namespace prewal::tools {
namespace {

constexpr char kPauseHelp[] =
    R"(Has a running database remove the padding from its WALs, and returns once it is
gone. Pre-sizing stays off, over WAL switches and restarts, until
'prewal resume DIR'. Run it as the database's user or as root.

With a COMMAND, the pause lasts only while that runs, and the exit code is
COMMAND's. It is 125 if the padding could not be removed, and 126 or 127 if
COMMAND could not be started. A backup needs no pause.
)";

constexpr char kResumeHelp[] =
    R"(Ends the pause that 'prewal pause DIR' began. A busy database pre-sizes its WAL
again within three seconds.
)";

constexpr std::chrono::seconds kPauseTimeout(10);

struct PausedDirectory {
  std::string path;
  core::ScopedFd fd;
};

bool HasFile(int directory_fd, const char* name) {
  struct stat status {};
  return fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

// The process that writes its WALs, or 0 if none can be seen.
pid_t WriterOf(const PausedDirectory& directory) {
  static const std::vector<Writer> writers = FindDatabaseWriters();
  struct stat status {};
  Check(core::StatOf(directory.fd.get(), &status), "examine", directory.path);
  for (const Writer& writer : writers) {
    if (writer.directory_id == core::IdOf(status)) return writer.database.pid;
  }
  return 0;
}

// Whether a directory below the one that the user named holds a database's
// WALs. A checkpoint does not count, since a pause file in it would travel with
// its copies. Nor do the numbered logs of other programs.
bool HoldsLiveWals(const PausedDirectory& directory) {
  const int fd = directory.fd.get();
  const Words wals = WalNamesIn(fd, directory.path);
  if (wals.empty()) return false;
  if (HasFile(fd, "LOCK")) return true;
  const std::string path = core::Resolved(directory.path);
  if (HasFile(fd, "CURRENT") ||
      std::filesystem::path(path).filename() == "archive") {
    return false;
  }
  // It may be a separate wal_dir. The engines' numbers have six digits until
  // they need more, whereas a date has eight.
  const size_t digits = wals.back().size() - strlen(".log");
  return digits == 6 || digits == 7 || WriterOf(directory) != 0;
}

// Adds each directory below `parent` that holds live WALs or is paused already.
void FindBelow(const PausedDirectory& parent,
               std::vector<PausedDirectory>* found) {
  Words names;
  Check(core::ListDirectory(DescriptorPath(parent.fd.get()), &names), "list",
        parent.path);
  std::sort(names.begin(), names.end());
  for (const std::string& name : names) {
    if (name == "lost+found") continue;
    PausedDirectory inner = {
        parent.path + "/" + name,
        core::ScopedFd(
            openat(parent.fd.get(), name.c_str(),
                   O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC))};
    const int fd = inner.fd.get();
    if (fd < 0) {
      const core::Errno error = errno;
      if (error == EACCES) {
        PrintNotice("cannot look for WALs in " + inner.path + ": " +
                    core::ErrnoText(error));
      } else if (error != ENOTDIR && error != ENOENT) {
        Check(error, "open", inner.path);
      }
      continue;
    }
    FindBelow(inner, found);
    if (core::HasPauseFile(fd) || HoldsLiveWals(inner)) {
      found->push_back(std::move(inner));
    }
  }
}

// The databases below `path`, and `path` itself if it has WALs, or is empty and
// so may get them.
std::vector<PausedDirectory> DirectoriesToPause(const std::string& path) {
  PausedDirectory top = {path, {}};
  Check(top.fd.Open(path, O_RDONLY | O_DIRECTORY), "open", path);
  std::vector<PausedDirectory> found;
  FindBelow(top, &found);
  if (core::HasPauseFile(top.fd.get()) ||
      !WalNamesIn(top.fd.get(), path).empty() ||
      std::filesystem::is_empty(path)) {
    found.push_back(std::move(top));
  }
  if (found.empty()) {
    throw Failure(ExitCode::kFailed,
                  "there is no WAL in " + path +
                      " or below it; name the directory that holds "
                      "the .log files");
  }
  return found;
}

// Creates or removes it durably, since a pause outlasts a power cut.
void SetPauseFile(const PausedDirectory& directory, bool is_set) {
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
void AwaitStock(const PausedDirectory& directory) {
  std::packaged_task<Words()> task([fd = directory.fd.get(),
                                    path = directory.path,
                                    writer = WriterOf(directory)] {
    return AwaitStockWals(fd, path, writer);
  });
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
  std::vector<PausedDirectory> directories;
  try {
    directories = DirectoriesToPause(operands[0]);
    for (const PausedDirectory& directory : directories) {
      Check(core::SetPauseLock(directory.fd.get(), true), "lock",
            directory.path);
    }
    for (const PausedDirectory& directory : directories) AwaitStock(directory);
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
  const std::vector<PausedDirectory> directories =
      DirectoriesToPause(operands[0]);
  for (const PausedDirectory& directory : directories) {
    SetPauseFile(directory, true);
  }
  for (const PausedDirectory& directory : directories) {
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
  for (const PausedDirectory& directory : DirectoriesToPause(operands[0])) {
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
