#ifndef PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_
#define PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_

#include <optional>
#include <string>
#include <vector>

#include "env/core/format/log_scan.h"
#include "env/core/os/io.h"
#include "env/core/report/log_sink.h"

// Recovery of the WALs that a crash left padded, by the table in
// format/verdict.h. Nothing here knows of live WALs.
//
// Reading changes nothing, so a read-only or secondary open, or one that fails
// during replay, cuts nothing. The cuts come when the engine writes again. A
// cut that fails is only logged, unless the engine was shown the WAL without
// its torn end.

namespace prewal::core {

class Directory;

// The paths of the files in `directory` that are named like WALs, oldest first.
[[nodiscard]] Errno ListWals(const std::string& directory,
                             std::vector<std::string>* paths);

// Whether no later WAL of the same database may hold records.
[[nodiscard]] Errno IsNewest(const std::string& wal_path, bool* result);

// Judges the WAL at `path`, open as `fd`, if it is marked, and otherwise leaves
// `*scan` empty. `is_newest` is found anew each time, and only for a torn WAL.
[[nodiscard]] Errno JudgeLeftover(int fd, const std::string& path,
                                  std::optional<LogScan>* scan);

// Whether records that are appended to the WAL at `path` would be dropped with
// a damaged one before them. Reads all of it.
[[nodiscard]] Errno EndsInTornRecord(const std::string& path, bool* result);

// Cuts a marked WAL to the size that an engine is shown, durably. Any other
// file, or none, is left alone. Only for the holder of the database's LOCK.
[[nodiscard]] Errno TrimLeftover(const std::string& path);

// The same for each WAL of a recovered database, or those that `is_ours` picks:
// the engine trims only the last one itself. A failure is only noted, since the
// file still reads as it did. Returns whether there was none.
bool TrimLeftovers(Directory* directory,
                   bool (*is_ours)(const std::string&) = nullptr);

// Call before opening the WAL at `path` to write, and do not after an error.
// Cuts off, durably, each torn end that this process has hidden in a WAL up to
// that one. Once a later WAL has a record, the tear would show again, and
// recovery would refuse that WAL's writes or drop them.
[[nodiscard]] Errno CutHiddenTears(const std::string& path,
                                   const LogSink& sink);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_
