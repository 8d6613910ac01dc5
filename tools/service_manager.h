#ifndef PREWAL_TOOLS_SERVICE_MANAGER_H_
#define PREWAL_TOOLS_SERVICE_MANAGER_H_

#include <string_view>

namespace prewal::tools {

// Sends a line such as "READY=1" to systemd, if that started us; see
// sd_notify(3). Never waits.
void NotifyServiceManager(std::string_view state);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_SERVICE_MANAGER_H_
