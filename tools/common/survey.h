#ifndef PREWAL_TOOLS_COMMON_SURVEY_H_
#define PREWAL_TOOLS_COMMON_SURVEY_H_

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "env/core/format/verdict.h"
#include "tools/common/command.h"
#include "tools/common/find_databases.h"

// Scans WALs from outside the database, for `inspect` and `trim`. Changes
// nothing. Throws Failure.

namespace prewal::tools {

// A file that is named like a WAL.
struct Wal {
  enum class Kind { kLive, kText, kLog };

  bool Is(core::Verdict verdict) const {
    return kind == Kind::kLog && scan.verdict == verdict;
  }

  std::string path;
  struct stat status {};
  Kind kind = Kind::kLive;
  pid_t writer = 0;    // If it is live and its writer is known.
  core::LogScan scan;  // Unless it is live.
  // Whether the kernel has confirmed that nobody has it open for writing.
  bool writers_ruled_out = false;
};

// The verdict as users read it, with any offset or writer: "torn at 4608".
std::string Describe(const Wal& wal);

// Every field is always there; what is unknown or does not apply is null.
Json WalJson(const Wal& wal);

// `writer` is the process that runs the database. If there is one, no WAL is
// opened, since that would make it move the WAL. Otherwise any WAL that is not
// being written is read to its last byte.
Wal SurveyFile(const std::string& path, std::optional<pid_t> writer);

// The WALs of a directory that holds some, oldest first. There are none if its
// files turn out to be another program's, or encrypted; unless they are text,
// the directory is then added to `left_alone`.
std::vector<Wal> SurveyDirectory(const FoundDirectory& directory,
                                 std::optional<pid_t> writer,
                                 std::vector<LeftAlone>* left_alone);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_SURVEY_H_
