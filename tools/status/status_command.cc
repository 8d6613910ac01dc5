// prewal status

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "env/core/crashed/leftover.h"
#include "tools/common/command.h"
#include "tools/common/in_use.h"
#include "tools/common/no_wal.h"
#include "tools/common/writers.h"
#include "tools/status/status_report.h"

namespace prewal::tools {
namespace {

constexpr char kStatusHelp[] =
    R"(Says what prewal is doing for the database in DIR (or its wal_dir): whether it
is loaded, why it is not pre-sizing, which process is reading its WAL, and the
rate and the median time of syncs. Without DIR it lists every RocksDB and LevelDB
database that is open on the host, and says how to switch prewal on where it is
off.

It opens no WAL and watches for one second. Run it as root or as the database's
user, in the writer's PID namespace or an outer one.
)";

std::vector<Subject> FindSubjects(const std::optional<core::FileId>& wanted) {
  std::vector<Subject> subjects;
  for (const Writer& writer : FindDatabaseWriters(wanted)) {
    subjects.push_back({writer.database, writer.directory_id});
  }
  return subjects;
}

// For a writer whose descriptors we cannot see, or none.
Subject SubjectByLock(const std::string& directory, const core::FileId& id) {
  Subject subject = {{0, directory, directory}, id, std::nullopt};
  try {
    const DatabaseLock lock(directory, DatabaseLock::Intent::kLook);
    const std::optional<pid_t> holder = lock.Holder();
    // A daemon's LOCK ends with the process that it was forked from. So a free
    // one proves nothing unless we could have seen the writer.
    struct stat status {};
    const bool sees_owner =
        geteuid() == 0 || (stat((directory + "/LOCK").c_str(), &status) == 0 &&
                           status.st_uid == geteuid());
    if (holder || (lock.exists() && sees_owner)) {
      subject.is_open = holder.has_value();
    }
    subject.database.pid = holder.value_or(0);
  } catch (const Failure&) {
    // There is no telling, which the report says.
  }
  return subject;
}

// All processes share one second, and one look each.
void Observe(std::vector<Subject>* subjects) {
  bool has_counters = false;
  for (Glimpse Subject::*const moment : {&Subject::before, &Subject::after}) {
    if (has_counters) sleep(1);
    std::map<pid_t, Glimpse> glimpses;
    for (Subject& subject : *subjects) {
      const pid_t pid = subject.database.pid;
      if (pid == 0) continue;
      if (glimpses.count(pid) == 0) glimpses[pid] = TakeGlimpse(pid);
      Glimpse& all = glimpses[pid];
      // A process may have a thousand directories; each subject keeps its own.
      auto directories = std::exchange(all.directories, {});
      subject.*moment = all;
      if (auto own = directories.extract(subject.id)) {
        (subject.*moment).directories.insert(std::move(own));
        has_counters = true;
      }
      all.directories = std::move(directories);
    }
  }
}

size_t CountHiddenProcesses() {
  Words names;
  static_cast<void>(core::ListDirectory("/proc", &names));
  return std::count_if(names.begin(), names.end(), [](const std::string& name) {
    char first = 0;
    // A kernel thread has no command line, and no database.
    return name.find_first_not_of("0123456789") == std::string::npos &&
           readlink(("/proc/" + name + "/cwd").c_str(), &first, 1) < 0 &&
           errno == EACCES &&
           std::ifstream("/proc/" + name + "/cmdline").get(first).good();
  });
}

void StatusOfHost(Words* lines, Json* json) {
  std::vector<Subject> subjects = FindSubjects(std::nullopt);
  Observe(&subjects);
  Json entries = Json::array();
  for (const Subject& subject : subjects) {
    entries.push_back(ReportOn(subject, lines));
  }
  const size_t hidden = CountHiddenProcesses();
  *json = {{"databases", entries}, {"hidden_processes", hidden}};
  if (subjects.empty())
    lines->emplace_back("No open RocksDB or LevelDB database was found.");
  if (hidden > 0) {
    lines->push_back("You may not look into " + std::to_string(hidden) +
                     " of the processes; run this as root to see them all.");
  }
}

void StatusOfDirectory(const std::string& directory, Words* lines, Json* json) {
  struct stat status {};
  Check(stat(directory.c_str(), &status) != 0 ? errno : 0, "list", directory);
  Check(S_ISDIR(status.st_mode) ? 0 : ENOTDIR, "list", directory);
  std::vector<Subject> subjects = FindSubjects(core::IdOf(status));
  if (subjects.empty())
    subjects = {SubjectByLock(directory, core::IdOf(status))};
  Subject& subject = subjects[0];
  subject.database.directory = subject.database.path = directory;
  Observe(&subjects);

  Words paths;
  Check(core::ListWals(directory, &paths), "list", directory);
  Words wal_lines;
  Json entries = Json::array();
  for (const std::string& path : paths) {
    const core::Errno error = stat(path.c_str(), &status) != 0 ? errno : 0;
    if (error == ENOENT) continue;  // The database has just deleted it.
    Check(error, "examine", path);
    entries.push_back(ReportOnWal(subject, path, status.st_size, &wal_lines));
  }
  *json = {{"wals", entries}, {"database", nullptr}};
  if (!entries.empty() || subject.is_open == true)
    (*json)["database"] = ReportOn(subject, lines);
  if (entries.empty()) wal_lines.push_back(NoWalLine(directory));
  for (const OpenDatabase& other : FindOpenDatabases(subject.database.pid)) {
    if (entries.empty() && access((other.path + "/LOCK").c_str(), F_OK) != 0) {
      wal_lines.push_back("That process has a wal_dir; did you mean '" +
                          other.path + "'?");
    }
  }
  lines->insert(lines->end(), wal_lines.begin(), wal_lines.end());
}

ExitCode Status(const Words& operands, Words* lines, Json* json) {
  if (operands.empty()) {
    StatusOfHost(lines, json);
  } else {
    StatusOfDirectory(operands[0], lines, json);
  }
  return ExitCode::kSuccess;
}

}  // namespace

Command StatusCommand() {
  return {"status",
          "[DIR]",
          0,
          1,
          "Say what prewal is doing, for one database or for all",
          kStatusHelp,
          {},
          Status};
}

}  // namespace prewal::tools
