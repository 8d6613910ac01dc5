#ifndef PREWAL_ENV_PRELOAD_STREAMS_H_
#define PREWAL_ENV_PRELOAD_STREAMS_H_

#include <cstdio>

// The C library's own FILE reads and writes past our hooks. A WAL's descriptor
// gets one that calls them.

namespace prewal::preload {

// Whether a FILE with this mode only reads, or only writes a new file.
bool OnlyReads(const char* mode);
bool OnlyWrites(const char* mode);

// As fdopen, for one of those two modes.
FILE* OpenHookedStream(int fd, const char* mode);

// The C library knows no descriptor for such a FILE. -1 for any other. Takes no
// lock.
int DescriptorOf(FILE* file);

// Whether this process has ever had such a FILE.
bool HasHadHookedStreams();

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_STREAMS_H_
