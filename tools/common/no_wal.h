#ifndef PREWAL_TOOLS_COMMON_NO_WAL_H_
#define PREWAL_TOOLS_COMMON_NO_WAL_H_

#include <string>

namespace prewal::tools {

// What to say of a directory without a WAL. Many servers keep theirs one level
// down, so it names a subdirectory that has one.
std::string NoWalLine(const std::string& directory);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_NO_WAL_H_
