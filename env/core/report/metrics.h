#ifndef PREWAL_ENV_CORE_REPORT_METRICS_H_
#define PREWAL_ENV_CORE_REPORT_METRICS_H_

#include <string>
#include <vector>

#include "env/core/report/stats_block.h"

namespace prewal::core {

// Gives `all` in Prometheus's text format. docs/reference.md lists the metrics.
std::string FormatMetrics(const std::vector<FullStats>& all);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_METRICS_H_
