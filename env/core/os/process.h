#ifndef PREWAL_ENV_CORE_OS_PROCESS_H_
#define PREWAL_ENV_CORE_OS_PROCESS_H_

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <utility>

#include "env/core/os/mutex.h"

// What all of the core shares within a process.

namespace prewal::core {

// Guards all process-wide bookkeeping. It is the innermost lock, and is held
// across fork but never across I/O. No commit takes it unless a state changes.
inline Mutex table_mutex;

// Counted in the parent and in the child.
inline std::atomic<uint64_t> forks_finished{0};

// glibc has gettid only since 2.30.
inline pid_t ThreadId() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// Tells the preload which calls of the C library are the core's own.
inline thread_local bool is_inside_core = false;

// Also puts off a cancellation of the thread: the host's call, such as fork,
// may be no cancellation point, and ours must not be left half done.
class InsideCore {
 public:
  InsideCore() : was_inside_(std::exchange(is_inside_core, true)) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  InsideCore(const InsideCore&) = delete;
  // An asynchronous cancellation unwinds from here.
  ~InsideCore() noexcept(false) {
    is_inside_core = was_inside_;
    pthread_setcancelstate(cancel_state_, nullptr);
  }

 private:
  bool was_inside_;
  int cancel_state_ = 0;
};

// Runs `work` inside the core and drops its exceptions. This is for our threads
// and handlers, where one would end the host. What
// fails for want of memory is tried again at the next poll or sync.
template <typename Work>
void RunNoThrow(const Work& work) {
  const InsideCore inside;
  try {
    work();
  } catch (const std::exception&) {
  }
}

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_PROCESS_H_
