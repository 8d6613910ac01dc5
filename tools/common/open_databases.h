#ifndef PREWAL_TOOLS_COMMON_OPEN_DATABASES_H_
#define PREWAL_TOOLS_COMMON_OPEN_DATABASES_H_

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

// Finds running databases, with or without prewal, and their readers, by their
// descriptors in /proc. It opens none of their files. Any process can pose as a
// database by opening files with the right names.

namespace prewal::tools {

// The path of the file `name` in that process's folder in /proc.
std::string ProcPath(pid_t pid, const std::string& name);

// Every process that we can see.
std::set<pid_t> VisibleProcesses();

// What each descriptor of the process leads to, by its link in /proc.
std::map<std::string, std::string> DescriptorTargets(pid_t pid);

struct OpenDatabase {
  pid_t pid = 0;
  std::string directory;  // Of the WALs, as that process names it.
  std::string path;       // As we reach it, maybe through /proc/PID/root.
  std::set<std::string> wal_names{};  // Those that it has open for writing.
};

// The RocksDB and LevelDB directories in which `pid` has a WAL open for
// writing, in order of name. Empty if we may not look.
std::vector<OpenDatabase> FindOpenDatabases(pid_t pid);

// The same for every process that we can see, in order of id. A child that has
// inherited the descriptors is listed too.
std::vector<OpenDatabase> FindOpenDatabases();

// The other processes that have one of its WALs open for reading only, or a
// file that such a WAL has moved away from. In order of id.
std::vector<pid_t> FindReaders(const OpenDatabase& database);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_OPEN_DATABASES_H_
