#ifndef PREWAL_ENV_CORE_OS_MUTEX_H_
#define PREWAL_ENV_CORE_OS_MUTEX_H_

#include <csignal>
#include <mutex>

namespace prewal::core {

// A lock whose holder takes no signal. A handler that called exit would
// otherwise keep it for ever, from the host's destructors and other threads.
class Mutex {
 public:
  void lock() {
    if (held_by_thread_ == 0) {
      sigset_t signals;
      sigfillset(&signals);
      // Blocking a fault would make it fatal.
      for (int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP}) {
        sigdelset(&signals, fault);
      }
      pthread_sigmask(SIG_BLOCK, &signals, &host_mask_);
    }
    ++held_by_thread_;
    mutex_.lock();
  }

  void unlock() {
    mutex_.unlock();
    if (--held_by_thread_ == 0) {
      pthread_sigmask(SIG_SETMASK, &host_mask_, nullptr);
    }
  }

  // Whether this thread holds any. If so, it has entered prewal a second time.
  static bool IsAnyHeld() { return held_by_thread_ > 0; }

 private:
  static inline thread_local int held_by_thread_ = 0;
  static inline thread_local sigset_t host_mask_;

  std::mutex mutex_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_MUTEX_H_
