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

// If `*status` is that of such a copy, makes it the WAL's, but for the size. cp
// skips a file whose descriptor is not the one that it saw at the path. This
// one may be called outside EnterCore.
void PassOffCopy(struct stat* status);

// Before an open to append: EBADMSG if the file is an engine's log that ends in
// damage, since later records would be dropped with it. LevelDB then starts a
// new log; RocksDB only meant to trim this one.
[[nodiscard]] core::Errno RefuseIfTorn(const std::string& path,
                                       const struct stat& status);

}  // namespace prewal::preload

#endif  // PREWAL_PLUGIN_PRELOAD_CRASHED_WALS_H_
