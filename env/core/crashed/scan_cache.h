#ifndef PREWAL_ENV_CORE_CRASHED_SCAN_CACHE_H_
#define PREWAL_ENV_CORE_CRASHED_SCAN_CACHE_H_

#include <optional>
#include <string>

#include "env/core/format/log_scan.h"

namespace prewal::core {

// Scans the end of the WAL at `path`, open as `fd`, if it is marked, and
// otherwise leaves `*scan` empty. An engine asks a WAL's size several times
// while it opens, so an unchanged file is scanned only once, and any warning
// about it is logged only once. Thread-safe.
[[nodiscard]] Errno ScanIfMarked(int fd, const std::string& path,
                                 std::optional<LogScan>* scan);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_CRASHED_SCAN_CACHE_H_
