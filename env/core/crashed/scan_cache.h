#ifndef PREWAL_ENV_CORE_CRASHED_SCAN_CACHE_H_
#define PREWAL_ENV_CORE_CRASHED_SCAN_CACHE_H_

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <tuple>

#include "env/core/format/log_scan.h"
#include "env/core/os/io.h"

// An engine asks a WAL's size several times while it opens, so the last 1,024
// scans are remembered. Thread-safe.

namespace prewal::core {

// A file's identity, size and change time, and the log number in its name.
using FileVersion = std::tuple<FileId, off_t, std::chrono::nanoseconds,
                               std::optional<uint64_t>>;

FileVersion VersionOf(const struct stat& status,
                      std::optional<uint64_t> log_number);

std::optional<LogScan> RecallScan(const FileVersion& version);

// Call before a scan, and remember it only if this is true: any further change
// will then show in the file's change time. Time stamps move in ticks, so this
// waits out the one in which the file last changed.
bool AwaitSettledChangeTime(const struct stat& status);

void RememberScan(const FileVersion& version, const LogScan& scan);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_CRASHED_SCAN_CACHE_H_
