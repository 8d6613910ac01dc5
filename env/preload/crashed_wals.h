#ifndef PREWAL_ENV_PRELOAD_CRASHED_WALS_H_
#define PREWAL_ENV_PRELOAD_CRASHED_WALS_H_

#include <sys/stat.h>

#include <string>

#include "env/core/os/io.h"

// WALs that a crash left padded. Whoever looks at one is shown the stock file
// that it stands for, and changes nothing. It is cut only when the process that
// holds the database's LOCK writes to it, or creates a WAL beside it. While
// another process holds that LOCK, the file is shown as it is.
//
// `status` is what stat has found at `path`, which this process is not
// pre-sizing. Call these inside EnterCore.

namespace prewal::preload {

// Corrects the size.
[[nodiscard]] core::Errno HidePaddingFromStat(const std::string& path,
                                              struct stat* status);

// For an open that only reads. If the file may be padded, opens it with
// `flags` and sets `*fd`, whose reads stop before the padding: see
// read_limits.h.
[[nodiscard]] core::Errno OpenWithPaddingHidden(const std::string& path,
                                                const struct stat& status,
                                                int flags, int* fd);

// Before an open that writes to the file and keeps its bytes. An open to append
// is refused where its records would be lost: with EBUSY behind padding that
// this process may not cut, and with EBADMSG behind damage. LevelDB then starts
// a new log; RocksDB only meant to trim this one.
[[nodiscard]] core::Errno CutBeforeWriting(const std::string& path,
                                           const struct stat& status,
                                           bool appends);

// Before an open that may create the WAL at `path`, which must not go ahead
// after an error. Cuts the crashed WALs beside it if this process has seen any.
[[nodiscard]] core::Errno CutBeforeCreating(const std::string& path);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_CRASHED_WALS_H_
