#ifndef PREWAL_TOOLS_STOCK_WALS_H_
#define PREWAL_TOOLS_STOCK_WALS_H_

#include <string>
#include <vector>

#include "env/core/os/io.h"

// The pauser's side of env/core/policy/pause.h. The directory may be someone
// else's: nothing here changes a file, follows a link or opens a special file.
// All throw Failure; `shown` names the directory in its message.

namespace prewal::tools {

// A path to the very file that the main thread has open as `fd`.
std::string DescriptorPath(int fd);

// The names that look like WALs', oldest first.
std::vector<std::string> WalNamesIn(int directory_fd, const std::string& shown);

// An O_PATH descriptor, which breaks no lease; none unless it is a regular
// file.
core::ScopedFd PinFile(int directory_fd, const std::string& name,
                       const std::string& shown);

// Returns once no WAL that is being written has padding. Set a sign first, or
// the padding returns. A stopped writer blocks this for the kernel's
// lease-break-time. The result names the WALs that a crash left padded.
std::vector<std::string> MakeWalsStock(int directory_fd,
                                       const std::string& shown);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_STOCK_WALS_H_
