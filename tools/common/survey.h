#ifndef PREWAL_TOOLS_COMMON_SURVEY_H_
#define PREWAL_TOOLS_COMMON_SURVEY_H_

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "env/core/format/log_scan.h"

// Judges WALs from outside the database. Changes nothing. Throws Failure.

namespace prewal::tools {

enum class State {
  kSealed,
  kLive,
  kBlankTail,
  kRecycled,
  kTorn,
  kCorrupt,
  kUnknownFormat,
  kNotALog
};

struct Wal {
  std::string path;
  struct stat status {};
  State state = State::kLive;

  pid_t writer = 0;  // If kLive and known.

  // The rest is known unless kLive.
  core::LogScan scan;
  std::optional<uint64_t> damage_offset;  // If kTorn or kCorrupt.
  // Not pre-sized, and torn because its size reached the disk before its data.
  bool lost_its_end = false;
  bool writers_ruled_out = false;
};

// Such as "blank tail" or "torn".
const char* StateName(State state);

// The name, with any offset or writer: "torn at 4608".
std::string Describe(const Wal& wal);

// The process that has a WAL in `directory` open for writing, if /proc shows
// it. A separate wal_dir has no LOCK to tell.
std::optional<pid_t> VisibleWriter(const std::string& directory);

// `writer` is the process that runs the database. If there is one, no WAL is
// opened, since that would make it move the WAL. Otherwise any WAL that is not
// being written is read to its last byte.
Wal SurveyFile(const std::string& path, std::optional<pid_t> writer);

// Oldest first. Leaves out subdirectories: nothing in archive/ is replayed.
std::vector<Wal> SurveyDirectory(const std::string& directory,
                                 std::optional<pid_t> writer);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_SURVEY_H_
