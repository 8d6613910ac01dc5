#include "tools/status/status_report.h"

#include <sys/sysmacros.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "env/core/format/log_scan.h"
#include "env/core/os/paths.h"
#include "env/core/policy/pause.h"
#include "tools/status/preload_advice.h"
#include "tools/status/sync_report.h"

namespace prewal::tools {
namespace {

std::string CommandOf(pid_t pid) {
  std::string name;
  std::getline(std::ifstream(ProcPath(pid, "comm")), name);
  return name;
}

std::string ProcessText(pid_t pid) {
  return "process " + std::to_string(pid) + " (" + CommandOf(pid) + ")";
}

template <typename Value>
Json OrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json OrNull(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

// Looks in /proc/locks, since to open the directory would alert its writer. A
// line there reads "1: OFDLCK ADVISORY READ -1 fe:00:1234 START END". On btrfs
// and overlayfs its device is not the one that stat reports.
bool ShowsPauseLock(const core::FileId& directory) {
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    std::istringstream words(line);
    std::string skipped;
    unsigned major_number = 0;
    unsigned minor_number = 0;
    char colon = 0;
    ino_t inode = 0;
    int64_t first = 0;
    for (int i = 0; i < 5; ++i) words >> skipped;
    words >> std::hex >> major_number >> colon >> minor_number >> colon >>
        std::dec >> inode >> first;
    if (words && inode == directory.second && first == core::kPauseLockOffset &&
        (makedev(major_number, minor_number) == directory.first ||
         major(directory.first) == 0)) {
      return true;
    }
  }
  return false;
}

// Why there are no counters to show, as a reason's name and a sentence.
std::pair<std::string, std::string> WhyNoCounters(const Subject& subject,
                                                  const ProcessStats& stats) {
  if (subject.is_open == false) {
    return {"closed", "no process has this database open"};
  }
  if (!stats.is_loaded) {
    return {"unknown",
            subject.database.pid != 0
                ? "you may not look into that process; run this as root"
                : "no process that can be seen from here has it open; only "
                  "root, outside any container, sees them all"};
  }
  if (stats.is_loaded == false) {
    return {"not_loaded", "the process runs without prewal"};
  }
  if (stats.has_foreign_layout) {
    return {"no_counters",
            "its counters are those of another release; use that release's "
            "command"};
  }
  return {"no_counters",
          "prewal has seen no write to a WAL here, so write something and ask "
          "again. If that changes "
          "nothing, prewal is not this database's Env, is an older release, "
          "cannot share its "
          "counters, or is bypassed by raw system calls"};
}

// Empty if there is no telling.
std::optional<bool> IsPresizing(const Subject& subject,
                                const ProcessStats& stats) {
  if (const BlockCopy* copy = stats.Find(subject.id))
    return copy->reason.empty();
  if (subject.is_open == false || stats.is_loaded == false) return false;
  return std::nullopt;
}

void ReportState(const Subject& subject, const ProcessStats& stats,
                 Words* lines, Json* json) {
  const BlockCopy* copy = stats.Find(subject.id);
  const std::string& version = copy != nullptr ? copy->version : stats.version;
  (*json)["loaded"] = OrNull(stats.is_loaded);
  (*json)["version"] = OrNull(version);
  if (stats.is_loaded == true) {
    lines->push_back("  prewal:  loaded, version " +
                     (version.empty() ? "unknown" : version));
  } else if (subject.is_open != false) {
    lines->emplace_back(stats.is_loaded ? "  prewal:  not loaded"
                                        : "  prewal:  unknown");
  }

  const auto [reason, explanation] =
      copy != nullptr ? std::pair(copy->reason, copy->explanation)
                      : WhyNoCounters(subject, stats);
  const std::optional<bool> is_presizing = IsPresizing(subject, stats);
  (*json)["presizing"] = OrNull(is_presizing);
  (*json)["reason"] = OrNull(reason);
  (*json)["explanation"] = OrNull(explanation);
  std::string state = "unknown: " + explanation;
  if (is_presizing == true) state = "pre-sizing";
  if (is_presizing == false) {
    state = "not pre-sizing (" + reason + "): " + explanation;
  }
  lines->push_back("  state:   " + state);
}

void ReportReaders(const Subject& subject, Words* lines, Json* json) {
  Json& readers = (*json)["readers"] = Json::array();
  for (const pid_t pid : FindReaders(subject.database)) {
    readers.push_back({{"pid", pid}, {"command", CommandOf(pid)}});
    lines->push_back("  reader:  " + ProcessText(pid));
  }
  if (!readers.empty()) return;
  lines->emplace_back(
      "  reader:  none that you can see has the WAL open just now");
}

void ReportPause(const Subject& subject, Words* lines, Json* json) {
  struct stat status {};
  const bool has_pause_file =
      lstat((subject.database.path + "/" + core::kPauseFileName).c_str(),
            &status) == 0;
  const bool is_paused = has_pause_file || ShowsPauseLock(subject.id);
  (*json)["paused"] = is_paused;
  if (!is_paused) return;
  lines->emplace_back(
      has_pause_file ? "  paused:  until `prewal resume`"
                     : "  paused:  while a command runs under `prewal pause`");
}

}  // namespace

Json ReportOn(const Subject& subject, const Observation& seen, Words* lines) {
  const OpenDatabase& database = subject.database;
  Json json = {{"directory", database.directory},
               {"path", database.path},
               {"open", OrNull(subject.is_open)}};
  // Every field is present, and null if it is not known.
  for (const char* field : {"pid",
                            "command",
                            "loaded",
                            "version",
                            "presizing",
                            "reason",
                            "explanation",
                            "readers",
                            "paused",
                            "syncs_per_second",
                            "presized_share",
                            "presized_syncs",
                            "plain_syncs",
                            "presized_median_micros",
                            "presized_median_age_seconds",
                            "plain_median_micros",
                            "plain_median_age_seconds",
                            "gain",
                            "saved_micros_per_commit",
                            "preload_can_reach",
                            "preload_obstacle",
                            "how_to_switch_on"}) {
    json[field] = nullptr;
  }
  std::string heading = database.directory + ":";
  if (database.pid != 0) {
    json["pid"] = database.pid;
    json["command"] = CommandOf(database.pid);
    heading += " open in " + ProcessText(database.pid);
    if (database.path != database.directory)
      heading += ", here " + database.path;
  } else if (subject.is_open) {
    heading += *subject.is_open ? " open in a process that cannot be seen"
                                : " not open";
  }
  lines->push_back(heading);

  ReportState(subject, seen.after, lines, &json);
  if (seen.after.is_loaded == false)
    ReportPreloadAdvice(database, lines, &json);
  if (json["reason"] == core::Describe(core::Reason::kBeingRead).name) {
    ReportReaders(subject, lines, &json);
  }
  ReportPause(subject, lines, &json);
  if (const BlockCopy* now = seen.after.Find(subject.id)) {
    const BlockCopy* earlier = seen.before.Find(subject.id);
    ReportSyncs((earlier != nullptr ? earlier : now)->block, now->block,
                seen.after.taken_nanos - seen.before.taken_nanos, lines, &json);
  }
  json["warnings"] = seen.after.warnings;
  for (const std::string& warning : seen.after.warnings) {
    lines->push_back("  warning: " + warning);
  }
  return json;
}

Json ReportOnWal(const Subject& subject, const ProcessStats& stats,
                 const std::string& path, uint64_t size_bytes, Words* lines) {
  const OpenDatabase& database = subject.database;
  // An empty set means that the writer's descriptors are hidden from us.
  const bool may_be_live =
      database.wal_names.empty() ||
      database.wal_names.count(std::string(core::NameOf(path))) > 0;
  const std::optional<bool> is_presized =
      may_be_live && core::MayBeMarked(size_bytes) ? IsPresizing(subject, stats)
                                                   : false;
  Json json = {{"path", path},
               {"size_bytes", size_bytes},
               {"presized", OrNull(is_presized)},
               {"pid", nullptr},
               {"command", nullptr}};
  std::string state = is_presized ? "not pre-sized" : "may be pre-sized";
  if (is_presized == true) {
    json["pid"] = database.pid;
    json["command"] = CommandOf(database.pid);
    state = "pre-sized by " + ProcessText(database.pid);
  }
  lines->push_back(path + ": " + state + ", " + std::to_string(size_bytes) +
                   " bytes");
  return json;
}

}  // namespace prewal::tools
