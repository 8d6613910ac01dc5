#ifndef PREWAL_TOOLS_STATUS_REPORT_H_
#define PREWAL_TOOLS_STATUS_REPORT_H_

#include <optional>
#include <string>

#include "tools/command.h"
#include "tools/glimpse.h"
#include "tools/open_databases.h"

// What `prewal status` says of one database.

namespace prewal::tools {

struct Subject {
  OpenDatabase database;  // Its pid is 0 if no writer was found.
  core::FileId id;
  std::optional<bool> is_open = true;  // Empty if there is no telling.
  bool holds_lease = false;
  Glimpse before{};  // A second apart, if it has counters.
  Glimpse after{};
};

std::string CommandOf(pid_t pid);

// Adds its lines, and returns the same as JSON.
Json ReportOn(const Subject& subject, Words* lines);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_STATUS_REPORT_H_
