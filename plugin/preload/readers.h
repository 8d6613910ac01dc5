#ifndef PREWAL_PLUGIN_PRELOAD_READERS_H_
#define PREWAL_PLUGIN_PRELOAD_READERS_H_

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "env/core/live/live_wal.h"

// Readers of a live WAL in its writer's process, such as a replication feed or
// a checkpoint. A second open would break the lease. So each gets a stand-in:
// an O_PATH descriptor of the file, with an offset that we keep. Its reads go
// through the writer's descriptor and stop at the log's end; nothing is copied.
//
// Once the WAL is stock for good, or at any call that we do not imitate, the
// stand-in becomes a real descriptor. A call that passes us by fails with
// EBADF.
//
// A function that returns an empty result has left the call to the C library.

namespace prewal::preload {

// Inside EnterCore. -1 if an open of `wal` with `flags` needs the real thing.
int OpenStandIn(const std::shared_ptr<core::LiveWal>& wal, const char* path,
                int flags);

bool IsStandIn(int fd);

// These give the call's result, and set errno if that is -1. Without `at`, a
// read moves the offset.
std::optional<ssize_t> Read(int fd, void* data, size_t bytes,
                            std::optional<off_t> at);
std::optional<off_t> Seek(int fd, off_t offset, int whence);

// Forgets a stand-in. Unless `is_closing`, first makes it a real descriptor.
[[nodiscard]] core::Errno ReleaseReader(int fd, bool is_closing);

}  // namespace prewal::preload

#endif  // PREWAL_PLUGIN_PRELOAD_READERS_H_
