#ifndef PREWAL_TOOLS_PAUSE_STOCK_WALS_H_
#define PREWAL_TOOLS_PAUSE_STOCK_WALS_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

// The pauser's side of env/core/policy/pause.h. The directory may be someone
// else's: nothing here changes a file, follows a link or opens a special file.
// All throw Failure; `shown` names the directory in its message.

namespace prewal::tools {

// Returns once no WAL that is being written has padding or a skip, however long
// that takes. Ask for the pause first. It opens no WAL if the statistics of
// `writer` settle the matter. The result names the WALs that a crash left with
// zeros.
std::vector<std::string> AwaitStockWals(int directory_fd,
                                        const std::string& shown,
                                        std::optional<pid_t> writer);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_PAUSE_STOCK_WALS_H_
