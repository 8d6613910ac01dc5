#ifndef PREWAL_TOOLS_PROBE_PROBE_REPORT_H_
#define PREWAL_TOOLS_PROBE_PROBE_REPORT_H_

#include <string>
#include <vector>

#include "tools/probe/probe.h"

namespace prewal::bench {

// The verdict, its table, a table for each of `details`, and what to do. The
// last line is a command to paste, or starts with "Do not use it here".
std::string FormatProbe(const ProbeAdvice& advice,
                        const std::vector<Experiment>& details);

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_PROBE_PROBE_REPORT_H_
