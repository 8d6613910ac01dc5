#ifndef PREWAL_PLUGIN_PRELOAD_CRASHED_WALS_H_
#define PREWAL_PLUGIN_PRELOAD_CRASHED_WALS_H_

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>

#include "env/core/os/io.h"

// A WAL that a crash left padded is sealed in place if a lease proves that
// nobody has it open; otherwise it is only shown as sealed. Call these inside
// EnterCore.

namespace prewal::preload {

// Seals the file at `path` if it is such a WAL. Sets `*shown_bytes` if it keeps
// a tail that must be hidden.
[[nodiscard]] core::Errno Settle(const std::string& path,
                                 const struct stat& status,
                                 std::optional<uint64_t>* shown_bytes);

// Opens a copy in memory of the file's first `bytes`. Of `flags`, only
// O_CLOEXEC counts.
[[nodiscard]] core::Errno CopyStart(const std::string& path, uint64_t bytes,
                                    int flags, int* copy_fd);

// Whether Settle has shown the file, at this size, as ending inside a record.
bool WasShownTorn(const core::FileId& id, uint64_t size_bytes);

}  // namespace prewal::preload

#endif  // PREWAL_PLUGIN_PRELOAD_CRASHED_WALS_H_
