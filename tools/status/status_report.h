#ifndef PREWAL_TOOLS_STATUS_STATUS_REPORT_H_
#define PREWAL_TOOLS_STATUS_STATUS_REPORT_H_

#include <optional>
#include <string>

#include "tools/common/command.h"
#include "tools/common/glimpse.h"
#include "tools/common/open_databases.h"

// What `prewal status` says of one database.

namespace prewal::tools {

struct Subject {
  OpenDatabase database;  // Its pid is 0 if no writer was found.
  core::FileId id;
  std::optional<bool> is_open = true;  // Empty if there is no telling.
  Glimpse before{};                    // A second apart, if it has counters.
  Glimpse after{};
};

// Each adds its lines, and returns the same as JSON. They open no file of the
// database.
Json ReportOn(const Subject& subject, Words* lines);
Json ReportOnWal(const Subject& subject, const std::string& path,
                 uint64_t size_bytes, Words* lines);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_STATUS_STATUS_REPORT_H_
