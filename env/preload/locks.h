#ifndef PREWAL_ENV_PRELOAD_LOCKS_H_
#define PREWAL_ENV_PRELOAD_LOCKS_H_

#include <optional>

#include "env/core/os/io.h"

// What /proc says about who uses a file. Nothing here opens the file, since
// closing it again would release this process's locks on it. Call these inside
// EnterCore.

namespace prewal::preload {

// What the descriptors of this process do with a file.
struct OwnUse {
  bool writes = false;
  bool locks = false;
};

// Empty if the descriptors cannot be listed.
std::optional<OwnUse> OwnUseOf(const core::FileId& file);

// Whether any process has locked the file. It misses a holder outside our PID
// namespace, and any holder where stat gives another device than the mount's,
// as on btrfs.
bool IsLockedByAnyone(const core::FileId& file);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_LOCKS_H_
