#include "plugin/preload/host.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "env/core/policy/options.h"

namespace prewal::preload {
namespace {

const Options* host_options = nullptr;
std::atomic<pid_t> host_pid{0};

__attribute__((constructor)) void Start() {
  const int saved_errno = errno;
  auto* parsed = new Options;
  const char* text = getenv("PREWAL_OPTIONS");
  std::string error;
  if (text != nullptr && !core::ParseOptions(text, parsed, &error)) {
    // Running on without what the operator asked for would go unnoticed.
    dprintf(STDERR_FILENO, "%s (in PREWAL_OPTIONS)\n", error.c_str());
    _exit(2);
  }
  host_options = parsed;
  host_pid = getpid();
  pthread_atfork(nullptr, nullptr, [] { host_pid = getpid(); });
  errno = saved_errno;
}

}  // namespace

const Options& options() { return *host_options; }

core::LogSink Sink() { return core::ChooseSink(options(), nullptr); }

bool IsHostCall() { return !core::is_inside_core && getpid() == host_pid; }

}  // namespace prewal::preload
