#include <nlohmann/json.hpp>

#include "env/core/os/names.h"
#include "tools/common/command.h"
#include "tools/common/no_wal.h"
#include "tools/trim/trim.h"

namespace prewal::tools {
namespace {

constexpr char kTrimHelp[] =
    R"(Truncates the WALs that a crash left in DIR (the database, or its wal_dir), so
that the database opens without prewal. It removes the padding, and a torn record
at the end of the newest WAL. An older torn WAL stays torn, so that recovery sees
the gap. Any non-zero bytes that it removes are kept in N.log.cut-OFFSET. It also
removes the N.log.prewal-tmp that an interrupted move left beside N.log.

It refuses a running database and a corrupt WAL, and then changes nothing. It is
safe to interrupt and repeat, and succeeds on a clean or absent directory.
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

ExitCode Trim(const Words& operands, Words* lines, Json* json) {
  (*json)["dry_run"] = given.dry_run;
  Json& entries = (*json)["wals"] = Json::array();
  const TrimMode mode = given.dry_run ? TrimMode::kDryRun : TrimMode::kCut;
  for (const Trimmed& step : TrimDirectory(operands[0], mode)) {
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
    entries.push_back(std::move(entry));
  }
  if (lines->empty()) {
    lines->push_back((entries.empty() ? NoWalLine(operands[0]) + ", so"
                                      : operands[0] + ":") +
                     " nothing to trim");
  }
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
