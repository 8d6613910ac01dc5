#ifndef PREWAL_ENV_PRELOAD_HOST_H_
#define PREWAL_ENV_PRELOAD_HOST_H_

#include <cerrno>

#include "env/core/os/io.h"
#include "env/core/os/process.h"
#include "env/core/report/log_sink.h"
#include "prewal/options.h"

// The preload's state in its host, and the way from a hook into the core.

namespace prewal::preload {

// What PREWAL_OPTIONS asks for. These require IsHostCall().
const Options& options();
core::LogSink Sink();

// False before our constructor has run, for the core's own calls, and in a
// child that did not run the fork handlers: after vfork it shares our memory.
bool IsHostCall();

// The same for a write or a sync, with no system call. A child of vfork passes
// for the host until it has closed or replaced a descriptor that we know.
bool IsHostCommit();

// Runs the `work` of a hook that the core never calls itself: see
// KernelPastHooks. If the thread is inside the core all the same, a signal
// handler has interrupted it, and the handler's call is the host's too.
template <typename Work>
auto EvenInHandler(const Work& work) {
  const bool was_inside = core::is_inside_core;
  if (!core::Mutex::IsAnyHeldByThisThread()) core::is_inside_core = false;
  const auto result = work();
  core::is_inside_core = was_inside;
  return result;
}

// Runs `work`, which returns an errno value. It keeps errno, puts off a
// cancellation, and lets no exception out. The calls that `work` makes are not
// the host's, so the hooks pass them on.
template <typename Work>
core::Errno EnterCore(const Work& work) {
  const int saved_errno = errno;
  core::Errno error = ENOMEM;
  core::RunNoThrow([&] { error = work(); });
  errno = saved_errno;
  return error;
}

// Returns 0, or sets errno and returns -1, as a system call does.
inline int ResultOf(core::Errno error) {
  if (error == 0) return 0;
  errno = error;
  return -1;
}

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_HOST_H_
