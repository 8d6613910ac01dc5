#ifndef PREWAL_TOOLS_OPEN_DATABASES_H_
#define PREWAL_TOOLS_OPEN_DATABASES_H_

#include <sys/types.h>

#include <string>
#include <vector>

// Finds running databases, with or without prewal, by their descriptors in
// /proc. Touches no other file system, so it breaks no lease and waits for no
// disk. A process can feign all of this.

namespace prewal::tools {

// Empty if it cannot be read.
std::string LinkTarget(const std::string& link);

struct OpenDatabase {
  pid_t pid = 0;
  std::string directory;  // Of the WALs, as that process names it.
  std::string path;       // For us; under /proc/PID/root in a container.
};

// The RocksDB and LevelDB directories in which `pid` has a WAL open for
// writing, in order of name. Empty if we may not look.
std::vector<OpenDatabase> FindOpenDatabases(pid_t pid);

// The same for every process that we can see, in order of id. A child that has
// inherited the descriptors is listed too.
std::vector<OpenDatabase> FindOpenDatabases();

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_OPEN_DATABASES_H_
