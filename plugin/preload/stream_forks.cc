#include "plugin/preload/stream_forks.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "env/core/os/process.h"

namespace prewal::preload {
namespace {

std::atomic<int> forks_waiting{0};
std::atomic<int> calls{0};
thread_local int own_calls = 0;

// These are registered after the core's handlers, so they prepare first.
__attribute__((constructor)) void WatchForks() {
  pthread_atfork(
      [] {
        ++forks_waiting;
        const core::InsideCore no_cancellation;
        while (calls > own_calls) usleep(100);
      },
      [] { --forks_waiting; },
      [] {
        forks_waiting = 0;
        calls = own_calls;
      });
}

}  // namespace

StreamCall BeginStreamCall() {
  StreamCall call = {0, core::is_inside_core};
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
  // Passing by ends pre-sizing for this WAL, and most forks soon finish.
  int patience = 500;
  for (++calls; forks_waiting > 0; ++calls) {
    if (core::forks_at_table > 0 && --patience < 0) {
      core::is_inside_core = true;
      break;
    }
    --calls;
    usleep(100);
  }
  ++own_calls;
  return call;
}

void EndStreamCall(const StreamCall& call) {
  --own_calls;
  --calls;
  core::is_inside_core = call.was_inside_core;
  pthread_setcancelstate(call.cancel_state, nullptr);
}

}  // namespace prewal::preload
