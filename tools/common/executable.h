#ifndef PREWAL_TOOLS_COMMON_EXECUTABLE_H_
#define PREWAL_TOOLS_COMMON_EXECUTABLE_H_

#include <string>

// What it takes to start a program with one of prewal's libraries.

namespace prewal::tools {

// The path of one of prewal's libraries: beside this program, as in a build
// directory, or where it is installed. Throws Failure if it is in neither
// place.
std::string FindLibrary(const std::string& name);

// Why the dynamic linker would not preload a library into the program at
// `path`, or into a script's interpreter; empty if nothing speaks against it.
std::string ObstacleToPreloading(const std::string& path);

// If that program is for another processor or C library than `library`, which
// was built with this command: says so, and names the right file. Else empty.
std::string PlatformMismatch(const std::string& path,
                             const std::string& library);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_EXECUTABLE_H_
