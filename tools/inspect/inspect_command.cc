#include <nlohmann/json.hpp>

#include "env/core/os/paths.h"
#include "tools/common/command.h"
#include "tools/common/in_use.h"
#include "tools/common/survey.h"
#include "tools/common/writers.h"

namespace prewal::tools {
namespace {

constexpr char kInspectHelp[] =
    R"(Prints the size, logical end, record count and verdict of a WAL, or of each
WAL of the databases in or below a directory. The logical end is the end of the
last whole record before any damage. It changes nothing, and opens no WAL of a
running database that it can see. A skip is padding that was left to a reader,
with more records behind it. It is no damage: the engines read past it, with
prewal or without.

Verdicts:
  sealed          Whole records, and nothing behind them
  live            A running database has it; only its size is shown
  blank tail      Whole records, then padding
  recycled        Whole records, then what an older log left in the file
  torn at N       A write was interrupted at offset N; 'prewal trim' removes it
  corrupt at N    Damage at offset N that no interrupted write explains
  unknown format  Has a newer engine's record type; 'prewal trim' leaves it alone
  not a log       Text under a WAL's name; 'prewal trim' leaves it alone
)";

// A separate wal_dir has no LOCK, so there only /proc shows the writer.
std::optional<pid_t> WriterOf(const std::string& directory,
                              std::optional<pid_t> visible_writer) {
  const auto holder =
      DatabaseLock(directory, DatabaseLock::Intent::kLook).Holder();
  return holder ? holder : visible_writer;
}

std::optional<pid_t> VisibleWriter(const std::string& directory) {
  for (const Writer& writer : FindDatabaseWriters()) {
    if (core::IsNameOf(directory, writer.directory_id)) {
      return writer.database.pid;
    }
  }
  return std::nullopt;
}

std::vector<Wal> Survey(const std::string& path, Findings* found) {
  struct stat status {};
  Check(core::Retry([&] { return stat(path.c_str(), &status); }), "read", path);
  if (!S_ISDIR(status.st_mode)) {
    const std::string parent = core::ParentOf(core::Resolved(path));
    return {SurveyFile(path, WriterOf(parent, VisibleWriter(parent)))};
  }
  *found = FindDatabases(path);
  std::vector<Wal> all;
  for (const FoundDirectory& directory : found->directories) {
    if (!directory.holds_wals) continue;
    const std::vector<Wal> wals =
        SurveyDirectory(directory, WriterOf(directory.path, directory.writer),
                        &found->left_alone);
    all.insert(all.end(), wals.begin(), wals.end());
  }
  return all;
}

std::string Line(const Wal& wal) {
  std::string line = wal.path + ": " + Describe(wal) + ", size " +
                     std::to_string(wal.status.st_size);
  if (wal.kind == Wal::Kind::kLive) return line;
  line += ", logical end " + std::to_string(wal.scan.record_end) +
          ", records " + std::to_string(wal.scan.records);
  if (wal.scan.skips > 0) line += ", skips " + std::to_string(wal.scan.skips);
  return line;
}

ExitCode Inspect(const Words& operands, Words* lines, Json* json) {
  ExitCode exit_code = ExitCode::kSuccess;
  Json& entries = (*json)["wals"] = Json::array();
  Findings found;
  for (const Wal& wal : Survey(operands[0], &found)) {
    lines->push_back(Line(wal));
    entries.push_back(WalJson(wal));
    if (wal.Is(core::Verdict::kCorrupt)) exit_code = ExitCode::kCorrupt;
    if (wal.Is(core::Verdict::kTorn) && exit_code == ExitCode::kSuccess) {
      exit_code = ExitCode::kTorn;
    }
  }
  if (lines->empty()) lines->push_back(NoWalLine(operands[0]));
  ReportLeftAlone(found.left_alone, lines, json);
  return exit_code == ExitCode::kSuccess && !found.blind_spot.empty()
             ? ExitCode::kFailed
             : exit_code;
}

}  // namespace

Command InspectCommand() {
  return {"inspect",
          "PATH",
          1,
          1,
          "Check a WAL, or those in or below a directory",
          kInspectHelp,
          {},
          Inspect};
}

}  // namespace prewal::tools
