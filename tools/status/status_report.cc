#include "tools/status/status_report.h"

#include <elf.h>
#include <sys/sysmacros.h>

#include <cmath>
#include <fstream>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>

#include "env/core/format/log_scan.h"
#include "env/core/policy/pause.h"
#include "tools/common/executable.h"

namespace prewal::tools {
namespace {

std::string ProcPath(pid_t pid, const char* name) {
  return "/proc/" + std::to_string(pid) + "/" + name;
}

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

std::string Decimal(double value, int digits) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(digits) << value;
  return text.str();
}

// "1: OFDLCK ADVISORY READ -1 fe:00:1234 START END". On btrfs and overlayfs the
// device there is not the one that stat reports.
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

// Why the preload cannot reach that process's program; empty if it can.
std::string ObstacleIn(pid_t pid) {
  const std::string program = ProcPath(pid, "exe");
  std::string obstacle = ObstacleToPreloading(program);
  if (obstacle.rfind(program, 0) == 0) {
    return "the program" + obstacle.substr(program.size());
  }
  // Whether it gains privileges depends on its user, who may not be ours.
  std::ifstream vector(ProcPath(pid, "auxv"), std::ios::binary);
  for (Elf64_auxv_t entry{};
       vector.read(reinterpret_cast<char*>(&entry), sizeof entry);) {
    if (entry.a_type == AT_SECURE && entry.a_un.a_val != 0) {
      return "the program gains privileges when it starts";
    }
  }
  return obstacle;
}

// A sentence if the usual file would keep that program from starting.
std::string WhichPreloadFor(pid_t pid) {
  std::ifstream maps(ProcPath(pid, "maps"));
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/ld-musl-") != std::string::npos) {
      return "It uses musl, so it needs prewal's tarball for musl. ";
    }
  }
  return "";
}

std::string HowToPreload(const OpenDatabase& database) {
  if (database.path.rfind("/proc/", 0) == 0) {
    // A service with a private /tmp has its own mounts too, but our programs.
    struct stat ours {};
    struct stat theirs {};
    if (stat("/usr", &ours) != 0 ||
        stat(ProcPath(database.pid, "root/usr").c_str(), &theirs) != 0 ||
        core::IdOf(ours) != core::IdOf(theirs)) {
      return "Install prewal in its container, set "
             "LD_PRELOAD=libprewal_preload.so there, and restart it.";
    }
  }
  std::ifstream groups(ProcPath(database.pid, "cgroup"));
  for (std::string line; std::getline(groups, line);) {
    const std::string unit = line.substr(line.rfind('/') + 1);
    if (line.find(":/system.slice/") != std::string::npos && unit.size() > 8 &&
        unit.substr(unit.size() - 8) == ".service") {
      return std::string(
                 "Copy /usr/share/doc/prewal/deploy/prewal-on.conf to "
                 "/etc/systemd/system/")
          .append(unit)
          .append(
              ".d/prewal.conf, then run `systemctl daemon-reload && systemctl "
              "restart ")
          .append(unit)
          .append("`.");
    }
  }
  return "Stop it, and start it again as `prewal run -- COMMAND`.";
}

// Why there are no counters to show, as a reason's name and a sentence.
std::pair<std::string, std::string> WhyNoCounters(const Subject& subject) {
  const Glimpse& glimpse = subject.after;
  if (subject.is_open == false)
    return {"closed", "no process has this database open"};
  if (!glimpse.is_loaded) {
    return {"unknown",
            subject.database.pid != 0
                ? "you may not look into that process; run this as root"
                : "no process that can be seen from here has it open; only "
                  "root, outside any container, sees them all"};
  }
  if (glimpse.is_loaded == false) {
    return {"not_loaded", "the process runs without prewal"};
  }
  if (glimpse.has_foreign_layout) {
    return {"no_counters",
            "its counters are those of another release; use that release's "
            "command"};
  }
  return {
      "no_counters",
      "prewal has no counters for this directory: it has seen no write to a "
      "WAL here, is not this database's Env, is an older release, or could "
      "not share them"};
}

// Null if the writer shows none for this directory.
const DirectoryGlimpse* CountersOf(const Subject& subject) {
  const auto found = subject.after.directories.find(subject.id);
  return found != subject.after.directories.end() ? &found->second : nullptr;
}

// Empty if there is no telling.
std::optional<bool> IsPresizing(const Subject& subject) {
  if (const auto* counted = CountersOf(subject)) return counted->reason.empty();
  if (subject.is_open == false || subject.after.is_loaded == false)
    return false;
  return std::nullopt;
}

std::string MedianText(const SyncGlimpse& syncs, const char* kind) {
  if (!syncs.median_micros) return std::string("none yet ") + kind;
  std::string text = std::to_string(*syncs.median_micros) + " us " + kind;
  if (syncs.age_seconds < 2) return text;
  return text + " (" + std::to_string(syncs.age_seconds) + " s ago)";
}

void ReportSyncs(const Subject& subject, DirectoryGlimpse now, Words* lines,
                 Json* json) {
  const auto found = subject.before.directories.find(subject.id);
  const DirectoryGlimpse& earlier =
      found != subject.before.directories.end() ? found->second : now;
  now.presized.median_micros = MedianMicros(earlier.presized, now.presized);
  now.plain.median_micros = MedianMicros(earlier.plain, now.plain);
  const auto growth = [](const SyncGlimpse& from, const SyncGlimpse& to) {
    return static_cast<double>(to.count - std::min(from.count, to.count));
  };
  const double presized = growth(earlier.presized, now.presized);
  const double all = presized + growth(earlier.plain, now.plain);
  const double rate = all * core::kSecondNanos /
                      static_cast<double>(subject.after.taken_nanos -
                                          subject.before.taken_nanos);
  (*json)["syncs_per_second"] = std::round(rate * 10) / 10;
  if (all > 0) (*json)["presized_share"] = presized / all;
  lines->push_back("  syncs:   " +
                   (all > 0 ? Decimal(rate, 0) + " a second, " +
                                  Decimal(100 * presized / all, 1) +
                                  "% of them pre-sized"
                            : "none passed through prewal in the last second"));

  for (const auto& [kind, syncs] :
       {std::pair("presized", &now.presized), std::pair("plain", &now.plain)}) {
    (*json)[kind + std::string("_syncs")] = syncs->count;
    if (!syncs->median_micros) continue;
    (*json)[kind + std::string("_median_micros")] = *syncs->median_micros;
    (*json)[kind + std::string("_median_age_seconds")] = syncs->age_seconds;
  }
  std::string line =
      "  median:  " + MedianText(now.presized, "with pre-sizing") + ", " +
      MedianText(now.plain, "without");
  const double fast = now.presized.median_micros.value_or(0);
  const double slow = now.plain.median_micros.value_or(0);
  if (fast > 0 && slow > 0) {
    (*json)["gain"] = std::round(100 * slow / fast) / 100;
    line += ": " + Decimal(slow / fast, 1) + " times as fast";
  }
  lines->push_back(line);
}

void ReportState(const Subject& subject, const DirectoryGlimpse* counted,
                 Words* lines, Json* json) {
  const std::optional<bool> is_loaded = subject.after.is_loaded;
  const std::string& version =
      counted != nullptr ? counted->version : subject.after.version;
  (*json)["loaded"] = OrNull(is_loaded);
  (*json)["version"] = OrNull(version);
  if (is_loaded == true) {
    lines->push_back("  prewal:  loaded, version " +
                     (version.empty() ? "unknown" : version));
  } else if (subject.is_open != false) {
    lines->emplace_back(is_loaded ? "  prewal:  not loaded"
                                  : "  prewal:  unknown");
  }

  const auto [reason, explanation] =
      counted != nullptr ? std::pair(counted->reason, counted->explanation)
                         : WhyNoCounters(subject);
  const std::optional<bool> is_presizing = IsPresizing(subject);
  (*json)["presizing"] = OrNull(is_presizing);
  (*json)["reason"] = OrNull(reason);
  (*json)["explanation"] = OrNull(explanation);
  std::string state = "unknown";
  if (is_presizing) state = *is_presizing ? "pre-sizing" : "not pre-sizing";
  if (is_presizing == false) state += " (" + reason + ")";
  if (!explanation.empty())
    state += (is_presizing == true ? "; " : ": ") + explanation;
  lines->push_back("  state:   " + state);

  if (is_loaded != false) return;
  const std::string obstacle = ObstacleIn(subject.database.pid);
  const std::string advice = obstacle.empty()
                                 ? WhichPreloadFor(subject.database.pid) +
                                       HowToPreload(subject.database)
                                 : "Rebuild the program with the plugin.";
  (*json)["preload_can_reach"] = obstacle.empty();
  (*json)["preload_obstacle"] = OrNull(obstacle);
  (*json)["how_to_switch_on"] = advice;
  lines->push_back("  preload: " +
                   (obstacle.empty() ? "It can reach this program"
                                     : "It cannot work, since " + obstacle) +
                   ". " + advice);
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
  const bool lasts =
      lstat((subject.database.path + "/" + core::kPauseFileName).c_str(),
            &status) == 0;
  const bool is_paused = lasts || ShowsPauseLock(subject.id);
  (*json)["paused"] = is_paused;
  if (!is_paused) return;
  lines->emplace_back(
      lasts ? "  paused:  until `prewal resume`"
            : "  paused:  while a command runs under `prewal pause`");
}

}  // namespace

Json ReportOn(const Subject& subject, Words* lines) {
  const OpenDatabase& database = subject.database;
  Json json = {{"directory", database.directory},
               {"path", database.path},
               {"open", OrNull(subject.is_open)}};
  // Every field is there whatever is known.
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

  const DirectoryGlimpse* counted = CountersOf(subject);
  ReportState(subject, counted, lines, &json);
  if (json["reason"] == core::Describe(core::Reason::kBeingRead).name) {
    ReportReaders(subject, lines, &json);
  }
  ReportPause(subject, lines, &json);
  if (counted != nullptr) ReportSyncs(subject, *counted, lines, &json);
  json["warnings"] = subject.after.troubles;
  for (const std::string& warning : subject.after.troubles)
    lines->push_back("  warning: " + warning);
  return json;
}

Json ReportOnWal(const Subject& subject, const std::string& path,
                 uint64_t size_bytes, Words* lines) {
  const OpenDatabase& database = subject.database;
  // An empty set means that the writer's descriptors are hidden from us.
  const bool may_be_live =
      database.wal_names.empty() ||
      database.wal_names.count(path.substr(path.rfind('/') + 1)) > 0;
  const std::optional<bool> is_presized =
      may_be_live && core::MayBeMarked(size_bytes) ? IsPresizing(subject)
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
