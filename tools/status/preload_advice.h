#ifndef PREWAL_TOOLS_STATUS_PRELOAD_ADVICE_H_
#define PREWAL_TOOLS_STATUS_PRELOAD_ADVICE_H_

#include "tools/common/command.h"
#include "tools/common/open_databases.h"

namespace prewal::tools {

// For a database that runs without prewal: adds whether the preload can reach
// its program, and how to switch prewal on there.
void ReportPreloadAdvice(const OpenDatabase& database, Words* lines,
                         Json* json);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_STATUS_PRELOAD_ADVICE_H_
