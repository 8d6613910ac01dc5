#ifndef PREWAL_ENV_PRELOAD_STREAMS_H_
#define PREWAL_ENV_PRELOAD_STREAMS_H_

#include <cstddef>
#include <cstdio>

// LevelDB up to 1.20 writes its WAL through a FILE: fwrite_unlocked of a header
// and of a payload, then fflush_unlocked. The C library would pass the bytes to
// the kernel without calling our hooks. So such a stream gets a buffer that
// holds a whole fragment, and the hook of fflush_unlocked empties that buffer
// through write before the C library can.
//
// The FILE stays the C library's, and is the only place that keeps unflushed
// bytes. So they stay in order whichever call has put them there. If the C
// library flushes them itself, they land at the descriptor's offset, which is
// the end of the log, and the core then seals the WAL.
//
// We never enter the core with a stream's lock. The core may need table_mutex,
// which a fork holds while it waits for the C library's list of streams, which
// fflush(NULL) holds while it waits for each stream. So only the _unlocked
// calls are served, whose caller has the stream to itself.

namespace prewal::preload {

// The stream's descriptor if the preload knows it, and else -1. Keeps errno.
int KnownDescriptorOf(FILE* file);

// Makes a WAL stream of a new FILE whose descriptor is a candidate. Without
// memory, it stays an ordinary one.
void MakeWalStream(FILE* file);

// False if `bytes` more could make the C library flush a WAL stream's buffer,
// or if this process has yet to take the WAL over: fflush(NULL) would then send
// them to a file that the WAL may have moved from.
bool MayBuffer(FILE* file, size_t bytes);

// Writes what a WAL stream has buffered, and then `bytes` of `data`. After a
// failure it sets errno and the stream's error indicator, and returns false.
// Does nothing for any other stream.
bool WriteThrough(FILE* file, const void* data = nullptr, size_t bytes = 0);

// Before the C library flushes every stream. Another thread may be filling a
// buffer, whose bytes must not reach a file that is being trimmed or moved.
void SealWalStreams();

// Calls the C library's `close` for any stream, and frees a WAL stream's
// buffer.
int CloseStream(FILE* file, int (*close)(FILE*));

// These make feof and ferror true.
void SetEndOfFile(FILE* file);
void SetError(FILE* file);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_STREAMS_H_
