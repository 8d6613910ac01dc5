// prewal status

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "env/core/crashed/leftover.h"
#include "tools/common/command.h"
#include "tools/common/find_databases.h"
#include "tools/common/in_use.h"
#include "tools/common/writers.h"
#include "tools/status/status_report.h"

namespace prewal::tools {
namespace {

constexpr char kStatusHelp[] =
    R"(Says what prewal is doing for each database in or below DIR: whether it is
loaded, why it is not pre-sizing, which process is reading its WAL, and the rate
and the median time of the WAL's syncs. A sync is only a part of a commit, so it
also gives the time that a commit saves. Without DIR it lists every RocksDB and
LevelDB database that is open on the host, and says how to switch prewal on
where it is off.

It opens no WAL and watches for one second. Run it as root or as the database's
user, in the writer's PID namespace or an outer one.
)";

std::vector<Subject> FindSubjects() {
  std::vector<Subject> subjects;
  for (const Writer& writer : FindDatabaseWriters()) {
    subjects.push_back({writer.database, writer.directory_id});
  }
  return subjects;
}

// Asks the LOCK file, for a directory in which no writer can be seen.
Subject SubjectByLock(const std::string& directory, const core::FileId& id) {
  Subject subject = {{0, directory, directory}, id, std::nullopt};
  try {
    const DatabaseLock lock(directory, DatabaseLock::Intent::kLook);
    const std::optional<pid_t> holder = lock.Holder();
    // A daemon loses its lock when the process that it was forked from ends. So
    // a free lock proves nothing, unless we could have seen the writer.
    struct stat status {};
    const bool sees_owner =
        geteuid() == 0 || (stat((directory + "/LOCK").c_str(), &status) == 0 &&
                           status.st_uid == geteuid());
    if (holder || (lock.exists() && sees_owner)) {
      subject.is_open = holder.has_value();
    }
    subject.database.pid = holder.value_or(0);
  } catch (const Failure&) {
    // The report then says that it is unknown whether the database is open.
  }
  return subject;
}

// Watches all of the subjects' writers during the same second. The result has
// an entry for the pid of each subject, which is blank for 0.
std::map<pid_t, Observation> Observe(const std::vector<Subject>& subjects) {
  std::map<pid_t, Observation> seen = {{0, {}}};
  bool has_counters = false;
  for (const Subject& subject : subjects) {
    const pid_t pid = subject.database.pid;
    if (seen.count(pid) == 0) seen[pid].before = ReadProcessStats(pid);
    if (seen[pid].before.Find(subject.id) != nullptr) has_counters = true;
  }
  if (has_counters) sleep(1);
  for (auto& [pid, observation] : seen) {
    if (pid != 0) observation.after = ReadProcessStats(pid);
  }
  return seen;
}

size_t CountHiddenProcesses() {
  const std::set<pid_t> pids = VisibleProcesses();
  return std::count_if(pids.begin(), pids.end(), [](pid_t pid) {
    char first = 0;
    // A kernel thread has no command line, and no database.
    return readlink(ProcPath(pid, "cwd").c_str(), &first, 1) < 0 &&
           errno == EACCES &&
           std::ifstream(ProcPath(pid, "cmdline")).get(first).good();
  });
}

void StatusOfHost(Words* lines, Json* json) {
  const std::vector<Subject> subjects = FindSubjects();
  const std::map<pid_t, Observation> seen = Observe(subjects);
  Json entries = Json::array();
  for (const Subject& subject : subjects) {
    entries.push_back(ReportOn(subject, seen.at(subject.database.pid), lines));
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

Subject SubjectIn(const FoundDirectory& directory,
                  const std::vector<Subject>& open_subjects) {
  for (Subject subject : open_subjects) {
    if (subject.id != directory.id) continue;
    subject.database.directory = subject.database.path = directory.path;
    return subject;
  }
  return SubjectByLock(directory.path, directory.id);
}

void ReportOnWals(const Subject& subject, const ProcessStats& stats,
                  Words* lines, Json* entries) {
  const std::string& directory = subject.database.path;
  Words paths;
  Check(core::ListWals(directory, &paths), "list", directory);
  for (const std::string& path : paths) {
    struct stat status {};
    const core::Errno error = stat(path.c_str(), &status) != 0 ? errno : 0;
    if (error == ENOENT) continue;  // The database has just deleted it.
    Check(error, "examine", path);
    entries->push_back(
        ReportOnWal(subject, stats, path, status.st_size, lines));
  }
}

void StatusOfDirectory(const std::string& path, Words* lines, Json* json) {
  const Findings found = FindDatabases(path);
  const FoundDirectory& named = found.directories.back();
  const std::vector<Subject> open_subjects = FindSubjects();
  std::vector<Subject> subjects;
  for (const FoundDirectory& directory : found.directories) {
    if (directory.holds_wals) {
      subjects.push_back(SubjectIn(directory, open_subjects));
    }
  }
  if (subjects.empty()) {
    // It may be a running database whose wal_dir is elsewhere.
    const Subject subject = SubjectIn(named, open_subjects);
    if (subject.is_open == true) subjects.push_back(subject);
  }

  const std::map<pid_t, Observation> seen = Observe(subjects);
  Json databases = Json::array();
  Json wals = Json::array();
  for (const Subject& subject : subjects) {
    const Observation& observation = seen.at(subject.database.pid);
    databases.push_back(ReportOn(subject, observation, lines));
    ReportOnWals(subject, observation.after, lines, &wals);
  }
  if (wals.empty()) lines->push_back(NoWalLine(path));
  const bool is_one_meant = subjects.size() == 1 || named.holds_wals;
  *json = {{"wals", wals},
           {"database", is_one_meant ? databases.back() : Json()},
           {"databases", databases}};
  ReportLeftAlone(found.left_alone, lines, json);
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
