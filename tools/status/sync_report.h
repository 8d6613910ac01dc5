#ifndef PREWAL_TOOLS_STATUS_SYNC_REPORT_H_
#define PREWAL_TOOLS_STATUS_SYNC_REPORT_H_

#include <cstdint>

#include "env/core/report/stats_block.h"
#include "tools/common/command.h"

namespace prewal::tools {

// Adds the rate, the medians and the gain of a directory's WAL syncs, and the
// time that a commit saves, from two copies of its block that were taken
// `apart_nanos` apart.
void ReportSyncs(const core::StatsBlock& earlier, const core::StatsBlock& now,
                 uint64_t apart_nanos, Words* lines, Json* json);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_STATUS_SYNC_REPORT_H_
