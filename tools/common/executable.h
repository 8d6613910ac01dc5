#ifndef PREWAL_TOOLS_COMMON_EXECUTABLE_H_
#define PREWAL_TOOLS_COMMON_EXECUTABLE_H_

#include <string>

namespace prewal::tools {

// The file that execvp would run for `command`. Throws Failure if there is
// none.
std::string FindExecutable(const std::string& command);

// Why the dynamic linker would not preload a library into the program at
// `path`, or into a script's interpreter; empty if nothing speaks against it.
std::string ObstacleToPreloading(const std::string& path);

// If that program is for another processor or C library than `library`, which
// was built with this command: says so, and names the right file. Else empty.
std::string PlatformMismatch(const std::string& path,
                             const std::string& library);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_EXECUTABLE_H_
