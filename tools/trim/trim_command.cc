#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "env/core/os/names.h"
#include "tools/common/command.h"
#include "tools/trim/trim.h"

namespace prewal::tools {
namespace {

constexpr char kTrimHelp[] =
    R"(Truncates the WALs that a crash left in each database in or below DIR, so that
it opens without prewal. It removes the padding, and a torn record at the end of
the newest WAL. An older torn WAL stays torn, so that recovery sees the gap. Any
non-zero bytes that it removes are kept in N.log.cut-OFFSET. It also removes the
N.log.prewal-tmp that an interrupted move left beside N.log. It leaves a
checkpoint alone, unless DIR is that checkpoint.

If any database is running or any WAL is corrupt, it changes nothing. It is safe
to interrupt and repeat. If DIR is absent or has no WAL, it says so and succeeds.
)";

bool IsUnreadable(const Wal& wal) {
  return wal.Is(core::Verdict::kUnknown) || wal.kind == Wal::Kind::kText;
}

std::string Line(const Trimmed& step) {
  std::string line = step.wal.path + ": " + Describe(step.wal);
  if (step.IsCut()) {
    line +=
        (given.dry_run ? ", would be truncated from " : ", truncated from ") +
        std::to_string(step.wal.scan.file_bytes) + " to " +
        std::to_string(step.new_size_bytes) + " bytes";
  }
  if (!step.CopyPath().empty()) line += ", with a copy in " + step.CopyPath();
  if (IsUnreadable(step.wal)) line += ", so it is left alone";
  if (step.PrecedesGap()) {
    line +=
        "; it stays torn, so that recovery sees the gap before the next WAL";
  }
  return line;
}

// Returns whether its WALs are now known to be fit for a stock engine.
bool ReportTrimmed(const TrimmedDatabase& database, Words* lines,
                   Json* entries) {
  const size_t earlier_lines = lines->size();
  bool has_log = false;
  bool is_fit = true;
  for (const Trimmed& step : database.wals) {
    if (step.IsCut() || step.PrecedesGap() || IsUnreadable(step.wal)) {
      lines->push_back(Line(step));
    }
    if (step.has_draft) {
      lines->push_back(core::DraftOf(step.wal.path) + ": left by a move, " +
                       (given.dry_run ? "would be removed" : "removed"));
    }
    Json entry = WalJson(step.wal);
    entry["new_size_bytes"] = step.new_size_bytes;
    entry["copy"] = step.CopyPath().empty() ? Json() : Json(step.CopyPath());
    entry["precedes_gap"] = step.PrecedesGap();
    entries->push_back(std::move(entry));
    if (step.wal.kind == Wal::Kind::kLog) has_log = true;
    if (step.wal.Is(core::Verdict::kUnknown) ||
        (given.dry_run && (step.IsCut() || step.has_draft))) {
      is_fit = false;
    }
  }
  if (lines->size() == earlier_lines) {
    lines->push_back(database.path + ": nothing to trim");
  }
  return has_log && is_fit;
}

// Each database takes two descriptors until the last one is trimmed.
void RaiseDescriptorLimit() {
  struct rlimit limit {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

ExitCode Trim(const Words& operands, Words* lines, Json* json) {
  RaiseDescriptorLimit();
  const TrimResult result = TrimDirectory(
      operands[0], given.dry_run ? TrimMode::kDryRun : TrimMode::kCut);
  bool is_clean = !result.databases.empty() && result.left_alone.empty();
  Json entries = Json::array();
  for (const TrimmedDatabase& database : result.databases) {
    if (!ReportTrimmed(database, lines, &entries)) is_clean = false;
  }
  if (!result.exists) {
    lines->push_back(operands[0] +
                     ": no such directory, so no WAL was checked");
  } else if (result.databases.empty()) {
    lines->push_back(NoWalLine(operands[0]));
  }
  *json = {{"dry_run", given.dry_run},
           {"exists", result.exists},
           {"clean", is_clean},
           {"wals", entries}};
  ReportLeftAlone(result.left_alone, lines, json);
  return ExitCode::kSuccess;
}

}  // namespace

Command TrimCommand() {
  return {"trim",
          "DIR",
          1,
          1,
          "Make crashed WALs fit to open without prewal",
          kTrimHelp,
          {"dry_run"},
          Trim};
}

}  // namespace prewal::tools
