#ifndef PREWAL_ENV_CORE_LIVE_EXTEND_H_
#define PREWAL_ENV_CORE_LIVE_EXTEND_H_

#include <cstdint>

#include "env/core/os/io.h"

// Giving a file room. These functions keep no state. Those for a live WAL never
// sync: that would take the write error that is due to its next commit.

namespace prewal::core {

// Writes zeros to [from, to), which must hold no data, and adds them to
// `*zero_bytes`. They are sent on their way to the disk but not waited for. The
// page cache keeps them in units as large as the pieces, and charges a later
// write with each unit that it touches.
[[nodiscard]] Errno WriteZeros(int fd, uint64_t from, uint64_t to,
                               uint64_t piece_bytes, uint64_t* zero_bytes);

// Writes one piece of zeros, and leaves it to the next sync.
[[nodiscard]] Errno CacheZeros(int fd, uint64_t offset, uint64_t bytes);

// Has the disk itself zero the first `bytes`, durably, so that none are
// transferred. Unsupported unless both the kernel and the disk can do that.
[[nodiscard]] Errno ZeroOnDisk(int fd, uint64_t bytes);

// Allocates [from, to) and changes neither the size nor any data.
[[nodiscard]] Errno Reserve(int fd, uint64_t from, uint64_t to);

// Whether `error`, from the last two, says that there is no such call here.
bool IsUnsupported(Errno error);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_EXTEND_H_
