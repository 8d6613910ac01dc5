#ifndef PREWAL_ENV_CORE_OS_MUTEX_H_
#define PREWAL_ENV_CORE_OS_MUTEX_H_

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <initializer_list>

// Clang's thread-safety analysis, which scripts/lint runs.
#ifdef __clang__
#define PREWAL_LOCKING(attribute) __attribute__((attribute))
#else
#define PREWAL_LOCKING(attribute)
#endif
#define PREWAL_GUARDED_BY(mutex) PREWAL_LOCKING(guarded_by(mutex))
#define PREWAL_REQUIRES(mutex) PREWAL_LOCKING(requires_capability(mutex))
#define PREWAL_UNCHECKED_LOCKING PREWAL_LOCKING(no_thread_safety_analysis)

namespace prewal::core {

// A lock whose holder takes no signal. A handler that called exit would
// otherwise keep it for ever, from the host's destructors and other threads.
class PREWAL_LOCKING(capability("mutex")) Mutex {
 public:
  struct AcrossForks {};

  constexpr Mutex() = default;

  // For memory that is shared with children. If its holder's process ends, the
  // lock passes on, and what it guards may be half changed.
  explicit Mutex(AcrossForks /*tag*/) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &attributes);
    pthread_mutexattr_destroy(&attributes);
  }
  Mutex(const Mutex&) = delete;

  void Lock() PREWAL_LOCKING(acquire_capability()) {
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
    if (pthread_mutex_lock(&mutex_) == EOWNERDEAD) {
      pthread_mutex_consistent(&mutex_);
    }
  }

  void Unlock() PREWAL_LOCKING(release_capability()) {
    pthread_mutex_unlock(&mutex_);
    if (--held_by_thread_ > 0) return;
    pthread_sigmask(SIG_SETMASK, &host_mask_, nullptr);
  }

  // Its holder may be a thread that a forked child does not have.
  void ResetInChild() { pthread_mutex_init(&mutex_, nullptr); }

  // True on entry to prewal only in the handler of a fault.
  static bool IsAnyHeldByThisThread() { return held_by_thread_ > 0; }

 private:
  static inline thread_local int held_by_thread_ = 0;
  static inline thread_local sigset_t host_mask_;

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

class PREWAL_LOCKING(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex* mutex) PREWAL_LOCKING(acquire_capability(mutex))
      : mutex_(mutex) {
    mutex_->Lock();
  }
  MutexLock(const MutexLock&) = delete;
  ~MutexLock() PREWAL_LOCKING(release_capability()) { mutex_->Unlock(); }

 private:
  Mutex* const mutex_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_MUTEX_H_
