#ifndef PREWAL_ENV_PRELOAD_HOST_H_
#define PREWAL_ENV_PRELOAD_HOST_H_

#include <cerrno>

#include "env/core/os/io.h"
#include "env/core/os/process.h"
#include "env/core/report/log_sink.h"
#include "prewal/options.h"

// The preload's state in its host, and the way from a hook into the core.

namespace prewal::preload {

// From PREWAL_OPTIONS. Only if IsHostCall().
const Options& options();
core::LogSink Sink();

// Set while this thread must keep out of the core. See stream_forks.h.
inline thread_local bool passes_core_by = false;

// False before our constructor has run, for the core's own calls, and in a
// child that did not run the fork handlers: after vfork it shares our memory.
bool IsHostCall();

// For the hooks that the core's own calls go past; see engine_hooks.cc. Inside
// the core, their caller is a signal handler, whose call is the host's too.
template <typename Work>
auto EvenInHandler(const Work& work) {
  const bool was_inside = core::is_inside_core;
  if (!core::Mutex::IsAnyHeldByThisThread()) core::is_inside_core = false;
  const auto result = work();
  core::is_inside_core = was_inside;
  return result;
}

// Runs `work`, which returns an errno value, with errno kept, no cancellation
// and no exception let out.
template <typename Work>
core::Errno EnterCore(const Work& work) {
  const int saved_errno = errno;
  core::Errno error = ENOMEM;
  core::Survive([&] { error = work(); });
  errno = saved_errno;
  return error;
}

// The result of a call that gives 0 or -1.
inline int ResultOf(core::Errno error) {
  if (error == 0) return 0;
  errno = error;
  return -1;
}

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_HOST_H_
