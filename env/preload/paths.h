#ifndef PREWAL_ENV_PRELOAD_PATHS_H_
#define PREWAL_ENV_PRELOAD_PATHS_H_

#include <array>
#include <climits>
#include <cstdint>
#include <optional>

#include "env/core/os/io.h"
#include "env/core/policy/reason.h"

// Calls that name a WAL by its path.

namespace prewal::preload {

// Whether this is the host's call on a file named like a WAL.
// Async-signal-safe.
bool IsWalCall(const char* path);

// The path that `fd` is open on; empty without /proc. Async-signal-safe.
using PathBuffer = std::array<char, PATH_MAX>;
const char* PathOf(int fd, PathBuffer* buffer);

// As core::LimitIfLive, for a hook.
[[nodiscard]] core::Errno LimitIfLive(struct stat* status, bool* is_live);

// Corrects what stat has found.
[[nodiscard]] core::Errno CorrectStat(const char* path, struct stat* status);

// Call before opening `path` with `flags`. If it sets `*fd`, that is the
// descriptor to return: a reader's of a live or a crashed WAL.
[[nodiscard]] core::Errno PrepareToOpen(const char* path, int flags, int* fd);

// Call before giving the file another name.
[[nodiscard]] core::Errno PrepareToName(const char* path, const char* new_path);

// For a new WAL that is not adopted: the older ones must still be sealed first.
[[nodiscard]] core::Errno ForwardWal(const std::string& path,
                                     core::Reason reason);

// Whether this process has opened the file to read it before its first write.
// Only known without guard_readers.
bool WasReadWhileEmpty(const core::FileId& id);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_PATHS_H_
