#ifndef PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_
#define PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_

#include <optional>
#include <string>
#include <vector>

#include "env/core/format/log_scan.h"
#include "env/core/os/io.h"

// WALs that a crash left with a tail. Nothing here knows of live ones.

namespace prewal::core {

// The paths of the files in `directory` that are named like WALs, oldest first.
[[nodiscard]] Errno ListWals(const std::string& directory,
                             std::vector<std::string>* paths);

// Scans the WAL at `path`, open as `fd`, if it is marked; else leaves `*scan`
// empty. An unchanged file is scanned once, and its damage noted once for the
// info log.
[[nodiscard]] Errno JudgeLeftover(int fd, const std::string& path,
                                  std::optional<LogScan>* scan);

// Whether records that are appended to the WAL at `path` would be dropped with
// a damaged one before them. Reads all of it.
[[nodiscard]] Errno EndsInTornRecord(const std::string& path, bool* result);

// Cuts a marked WAL to the size that an engine is shown, durably. Any other
// file, or none, is left alone. Only for the owner of the database's lock.
[[nodiscard]] Errno TrimLeftover(const std::string& path);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_
