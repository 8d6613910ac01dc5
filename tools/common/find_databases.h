#ifndef PREWAL_TOOLS_COMMON_FIND_DATABASES_H_
#define PREWAL_TOOLS_COMMON_FIND_DATABASES_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "env/core/os/io.h"
#include "tools/common/command.h"

// What DIR means to every command: the databases in it and below it.

namespace prewal::tools {

struct FoundDirectory {
  std::string path;
  core::ScopedFd fd;
  core::FileId id{};
  std::optional<pid_t> writer{};  // Of its WALs, if one can be seen.
  bool holds_wals = false;
  // Whether more than its files' names says so: the user, a writer, or the
  // options of a database.
  bool is_vouched_for = false;
};

// A place that may have WALs, and that the commands leave alone.
struct LeftAlone {
  std::string path;
  std::string why;
};

struct Findings {
  // Those that hold WALs, are paused or have a database's LOCK. The last is
  // always the one that was named.
  std::vector<FoundDirectory> directories;
  std::vector<LeftAlone> left_alone;
  // Why the database that the user means may have been missed, if it may.
  std::string blind_spot;
};

// Opens no WAL, and goes behind no symbolic link below `path`. A checkpoint, a
// copy without a LOCK and an archive count only if `path` names them. Throws
// Failure.
Findings FindDatabases(const std::string& path);

// The first `bytes` of a regular file. Empty if it is none, or cannot be read.
std::string StartOfFile(const FoundDirectory& directory,
                        const std::string& name, size_t bytes);

// Adds a line for each, and the field "left_alone".
void ReportLeftAlone(const std::vector<LeftAlone>& places, Words* lines,
                     Json* json);

// What to say if no directory holds WALs.
std::string NoWalLine(const std::string& path);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_FIND_DATABASES_H_
