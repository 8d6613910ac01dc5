#include "env/preload/stream_forks.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "env/core/os/process.h"
#include "env/preload/cancellation.h"
#include "env/preload/host.h"

namespace prewal::preload {
namespace {

constexpr useconds_t kNapMicros = 100;

// Most forks soon finish. One that does not may be waiting for this thread.
constexpr int kNapsOfACall = 500;

// Going ahead of a fork that is merely slow, this one could deadlock with it.
constexpr int kNapsOfAFlush = 50000;

std::atomic<int> forks_waiting{0};
std::atomic<int> forks_admitted{0};  // Those of them that found no call.
std::atomic<int> calls{0};           // One for each thread.
thread_local int own_depth = 0;
thread_local bool is_forking = false;

int OwnCalls() { return own_depth > 0 ? 1 : 0; }

// These are registered after the core's handlers, so they prepare first.
__attribute__((constructor)) void WatchForks() {
  pthread_atfork(
      [] {
        is_forking = true;
        ++forks_waiting;
        const core::InsideCore no_cancellation;
        for (++forks_admitted; calls > OwnCalls(); ++forks_admitted) {
          --forks_admitted;
          usleep(kNapMicros);
        }
      },
      [] {
        is_forking = false;
        --forks_admitted;
        --forks_waiting;
      },
      [] {
        is_forking = false;
        forks_admitted = 0;
        forks_waiting = 0;
        calls = OwnCalls();
      });
}

// Passes the core by after `max_naps` behind a fork that has the table.
StreamCall Begin(int max_naps) {
  StreamCall call = {0, passes_core_by};
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
  // A fork waits for the outer call, and so cannot be waited for.
  if (own_depth++ > 0) return call;
  ++calls;
  if (is_forking) {
    // A fork handler that runs between ours has the table itself.
    if (core::Mutex::IsAnyHeldByThisThread()) passes_core_by = true;
    return call;
  }
  for (int64_t naps = 0; forks_waiting > 0; ++naps) {
    if (naps >= kNapsOfACall && forks_admitted == 0) break;
    if (naps >= max_naps && core::forks_at_table > 0) {
      passes_core_by = true;  // That ends pre-sizing for this WAL.
      break;
    }
    --calls;
    usleep(kNapMicros);
    ++calls;
  }
  return call;
}

}  // namespace

StreamCall BeginStreamCall() { return Begin(kNapsOfACall); }

void EndStreamCall(const StreamCall& call) {
  if (own_depth == 1) --calls;
  --own_depth;
  passes_core_by = call.passed_core_by;
  pthread_setcancelstate(call.cancel_state, nullptr);
}

int FlushAllStreams(int (*flush)(FILE*)) {
  if (own_depth > 0) return flush(nullptr);
  struct Flush {
    int (*function)(FILE*);
    StreamCall call;
    int result;
  } state = {flush, Begin(kNapsOfAFlush), 0};
  RunWithCleanup(
      [](void* argument) {
        auto* own = static_cast<Flush*>(argument);
        // Another stream, such as a full pipe, may hold it up for ever.
        pthread_setcancelstate(own->call.cancel_state, nullptr);
        own->result = own->function(nullptr);
      },
      [](void* own) { EndStreamCall(static_cast<Flush*>(own)->call); }, &state);
  return state.result;
}

}  // namespace prewal::preload
