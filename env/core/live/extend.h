#ifndef PREWAL_ENV_CORE_LIVE_EXTEND_H_
#define PREWAL_ENV_CORE_LIVE_EXTEND_H_

#include <cstdint>

#include "env/core/os/io.h"

// Giving a file room. These functions keep no state. Those for a live WAL never
// sync: that would take the write error that is due to its next commit.

namespace prewal::core {

enum class Mechanism { kZeros, kFallocate, kSparse };

// Grows the file to `size_bytes` in one step, then fills it from `fill_from` to
// its last log block, which stays a hole. A file that is large enough is left
// alone. After an error the file has its old size again.
[[nodiscard]] Errno Extend(int fd, Mechanism mechanism, uint64_t fill_from,
                           uint64_t size_bytes, uint64_t* zero_bytes);

// Backs [from, to), which must hold no data, with `mechanism`. kFallocate
// writes zeros where the file system does not support it. Zeros are sent on
// their way to the disk but not waited for, and are added to `*zero_bytes`.
// They stay in the page cache, or each append would have to read its page.
[[nodiscard]] Errno Fill(int fd, Mechanism mechanism, uint64_t from,
                         uint64_t to, uint64_t* zero_bytes);

// Fill, with zeros. The page cache keeps them in units as
// large as the pieces, and charges a later write with each unit that it
// touches.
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
