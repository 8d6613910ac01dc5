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

// Puts off this thread's signals while it lives. Only the outermost one makes
// system calls.
class SignalBlock {
 public:
  SignalBlock() { Begin(); }
  SignalBlock(const SignalBlock&) = delete;
  ~SignalBlock() { End(); }

  static void Begin() {
    if (depth_ == 0) {
      sigset_t signals;
      sigfillset(&signals);
      // Blocking a fault would make it fatal.
      for (int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP}) {
        sigdelset(&signals, fault);
      }
      pthread_sigmask(SIG_BLOCK, &signals, &host_mask_);
    }
    ++depth_;
  }

  static void End() {
    if (--depth_ == 0) pthread_sigmask(SIG_SETMASK, &host_mask_, nullptr);
  }

 private:
  static inline thread_local int depth_ = 0;
  static inline thread_local sigset_t host_mask_;
};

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
    SignalBlock::Begin();
    Acquire();
  }

  void Unlock() PREWAL_LOCKING(release_capability()) {
    Release();
    SignalBlock::End();
  }

  // Its holder may be a thread that a forked child does not have.
  void ResetInChild() { pthread_mutex_init(&mutex_, nullptr); }

  // True on entry to prewal only in the handler of a fault, or of a signal that
  // has met a BriefLock.
  static bool IsAnyHeldByThisThread() { return held_by_thread_ > 0; }

 private:
  friend class BriefLock;

  void Acquire() {
    ++held_by_thread_;
    if (pthread_mutex_lock(&mutex_) == EOWNERDEAD) {
      pthread_mutex_consistent(&mutex_);
    }
  }

  void Release() {
    pthread_mutex_unlock(&mutex_);
    --held_by_thread_;
  }

  static inline thread_local int held_by_thread_ = 0;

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

// Holds a Mutex without blocking signals, which would take two system calls.
// It is for a few instructions that do no I/O. A signal is then no more likely
// to meet it than to meet one of the engine's own locks.
class PREWAL_LOCKING(scoped_lockable) BriefLock {
 public:
  explicit BriefLock(Mutex* mutex) PREWAL_LOCKING(acquire_capability(mutex))
      : mutex_(mutex) {
    mutex_->Acquire();
  }
  BriefLock(const BriefLock&) = delete;
  ~BriefLock() PREWAL_LOCKING(release_capability()) { mutex_->Release(); }

 private:
  Mutex* const mutex_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_MUTEX_H_
