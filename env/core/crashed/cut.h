#ifndef PREWAL_ENV_CORE_CRASHED_CUT_H_
#define PREWAL_ENV_CORE_CRASHED_CUT_H_

#include <cstdint>
#include <string>

#include "env/core/format/verdict.h"
#include "env/core/os/io.h"

namespace prewal::core {

// Cuts the WAL at `path`, open as `fd`, to `size_bytes`, durably. Safe to
// interrupt and repeat. Any non-zero bytes are saved first, whole or not at
// all; on a full disk, in the room that the zeros took.
[[nodiscard]] Errno CutLog(int fd, const std::string& path, const LogScan& scan,
                           uint64_t size_bytes);

// Where CutLog keeps the bytes from `offset` on. The engines ignore the name.
std::string CutCopyPath(const std::string& path, uint64_t offset);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_CRASHED_CUT_H_
