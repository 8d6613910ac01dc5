#include "plugin/preload/stream_forks.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "env/core/os/process.h"

namespace prewal::preload {
namespace {

std::atomic<int> forks_waiting{0};
std::atomic<int> forks_admitted{0};  // Those of them that found no call.
std::atomic<int> calls{0};  // One for each thread.
thread_local int own_depth = 0;

int OwnCalls() { return own_depth > 0 ? 1 : 0; }

// These are registered after the core's handlers, so they prepare first.
__attribute__((constructor)) void WatchForks() {
  pthread_atfork(
      [] {
        ++forks_waiting;
        const core::InsideCore no_cancellation;
        for (++forks_admitted; calls > OwnCalls(); ++forks_admitted) {
          --forks_admitted;
          usleep(100);
        }
      },
      [] {
        --forks_admitted;
        --forks_waiting;
      },
      [] {
        forks_admitted = 0;
        forks_waiting = 0;
        calls = OwnCalls();
      });
}

}  // namespace

StreamCall BeginStreamCall() {
  StreamCall call = {0, core::is_inside_core};
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
  // A fork waits for the outer call, and so cannot be waited for.
  if (own_depth++ > 0) return call;
  // Most forks soon finish. One that does not may be waiting for this thread.
  int patience = 500;
  for (++calls; forks_waiting > 0; ++calls) {
    if (patience > 0) {
      --patience;
    } else if (forks_admitted == 0) {
      break;
    } else if (core::forks_at_table > 0) {
      core::is_inside_core = true;  // That ends pre-sizing for this WAL.
      break;
    }
    --calls;
    usleep(100);
  }
  return call;
}

void EndStreamCall(const StreamCall& call) {
  if (own_depth == 1) --calls;
  --own_depth;
  core::is_inside_core = call.was_inside_core;
  pthread_setcancelstate(call.cancel_state, nullptr);
}

}  // namespace prewal::preload
