#include "env/preload/host.h"

#include <pthread.h>
#include <sys/mman.h>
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

// Any fork clears this in the child. Null before Linux 4.14.
std::atomic<bool>* is_hosts_memory = nullptr;

// A child of vfork runs as its parent's thread, and so shares this with it.
thread_local bool was_child = false;

void BecomeHost() {
  host_pid = getpid();
  if (is_hosts_memory != nullptr) *is_hosts_memory = true;
}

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
  constexpr int kWipeOnFork = 18;
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED && madvise(page, 1, kWipeOnFork) == 0) {
    is_hosts_memory = static_cast<std::atomic<bool>*>(page);
  }
  BecomeHost();
  pthread_atfork(nullptr, nullptr, BecomeHost);
  errno = saved_errno;
}

}  // namespace

const Options& options() { return *host_options; }

core::LogSink Sink() { return core::ChooseSink(options(), nullptr); }

bool IsHostCall() {
  if (core::is_inside_core) return false;
  was_child = getpid() != host_pid;
  return !was_child;
}

bool IsHostCommit() {
  return is_hosts_memory != nullptr && *is_hosts_memory && !was_child
             ? !core::is_inside_core
             : IsHostCall();
}

}  // namespace prewal::preload
