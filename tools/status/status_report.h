#ifndef PREWAL_TOOLS_STATUS_STATUS_REPORT_H_
#define PREWAL_TOOLS_STATUS_STATUS_REPORT_H_

#include <optional>
#include <string>

#include "tools/common/command.h"
#include "tools/common/open_databases.h"
#include "tools/common/process_stats.h"

// What `prewal status` says of one database.

namespace prewal::tools {

// A database that is reported on.
struct Subject {
  OpenDatabase database;  // Its pid is 0 if no writer was found.
  core::FileId id;
  std::optional<bool> is_open = true;  // Empty if there is no telling.
};

// The statistics of a subject's writer, a second apart if it has any.
struct Observation {
  ProcessStats before;
  ProcessStats after;
};

// Each adds its lines, and returns the same as JSON. They open no file of the
// database.
Json ReportOn(const Subject& subject, const Observation& seen, Words* lines);
Json ReportOnWal(const Subject& subject, const ProcessStats& stats,
                 const std::string& path, uint64_t size_bytes, Words* lines);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_STATUS_STATUS_REPORT_H_
