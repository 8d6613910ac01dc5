#include "env/preload/host.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "env/core/policy/options.h"
#include "prewal/export.h"

// Only the prewal command has it. It must judge a WAL as a crash left it.
extern "C" PREWAL_EXPORT __attribute__((weak))
const bool prewal_sees_real_files;

namespace prewal::preload {
namespace {

const Options* host_options = nullptr;
std::atomic<pid_t> host_pid{0};

__attribute__((constructor)) void Start() {
  if (&prewal_sees_real_files != nullptr) return;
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
