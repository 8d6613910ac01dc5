#ifndef PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_
#define PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_

#include <cstdint>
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

// Cuts a marked WAL to the size that an engine is shown, durably. Any other
// file, or none, is left alone. Only for the owner of the database's lock.
[[nodiscard]] Errno TrimLeftover(const std::string& path);

// Where CutLog keeps the bytes from `offset` on. The engines ignore the name.
std::string CutCopyPath(const std::string& path, uint64_t offset);

// Cuts the file, open as `fd`, to `size_bytes`, durably. Safe to interrupt and
// repeat. Any non-zero bytes are saved first.
[[nodiscard]] Errno CutLog(int fd, const std::string& path, const LogScan& scan,
                           uint64_t size_bytes);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_CRASHED_LEFTOVER_H_
