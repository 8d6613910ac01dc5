#ifndef PREWAL_PLUGIN_PRELOAD_STREAM_FORKS_H_
#define PREWAL_PLUGIN_PRELOAD_STREAM_FORKS_H_

#include <sys/types.h>

#include <cstddef>

// fflush(NULL) holds the C library's list of streams while it waits for one of
// ours, whose writer may need table_mutex. And fork takes the lock of that list
// after our handler has taken table_mutex. This keeps the three from a
// deadlock.

namespace prewal::preload {

// Call before opening a stream of ours.
void ExpectStreams();

// As write, for such a stream.
ssize_t WriteBesideForks(int fd, const char* data, size_t bytes);

}  // namespace prewal::preload

#endif  // PREWAL_PLUGIN_PRELOAD_STREAM_FORKS_H_
