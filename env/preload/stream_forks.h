#ifndef PREWAL_ENV_PRELOAD_STREAM_FORKS_H_
#define PREWAL_ENV_PRELOAD_STREAM_FORKS_H_

#include <cstdio>

// fflush(NULL) holds the C library's list of streams while it flushes, or waits
// for, one of ours, which may need table_mutex. And fork locks that list after
// our handler has taken table_mutex. So a fork first waits for those flushes
// and for the calls of our streams that are in progress, and later ones wait
// for it or pass the core by. Such a write lands at the descriptor's offset,
// which is the end of the log, and the core then seals the WAL. Locking the
// list first instead would deadlock with other libraries' fork handlers.

namespace prewal::preload {

struct StreamCall {
  int cancel_state;
  bool passed_core_by;
};

// Bracket a stream's call of a hook, in which the thread cannot be cancelled.
// Not a destructor, which a cancellation just before would run: see
// cancellation.h.
StreamCall BeginStreamCall();
void EndStreamCall(const StreamCall& call);

// Calls the C library's `flush` for every stream. The thread can be cancelled.
int FlushAllStreams(int (*flush)(FILE*));

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_STREAM_FORKS_H_
