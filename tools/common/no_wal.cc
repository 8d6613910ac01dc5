#include "tools/common/no_wal.h"

#include <algorithm>
#include <vector>

#include "env/core/crashed/leftover.h"

namespace prewal::tools {

std::string NoWalLine(const std::string& directory) {
  std::vector<std::string> names;
  if (core::ListDirectory(directory, &names) == ENOENT) {
    return directory + ": no such directory";
  }
  std::sort(names.begin(), names.end());
  std::string line = directory + ": no WAL";
  for (std::string& path : names) {
    if (path == "archive") continue;
    path.insert(0, directory + "/");
    std::vector<std::string> wals;
    if (core::ListWals(path, &wals) == 0 && !wals.empty()) {
      return line.append(" (did you mean '").append(path).append("'?)");
    }
  }
  return line;
}

}  // namespace prewal::tools
