#ifndef PREWAL_ENV_CORE_OS_MUTEX_H_
#define PREWAL_ENV_CORE_OS_MUTEX_H_

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <initializer_list>
#include <utility>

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

  // It does not trust is_blocking_: a handler that set that under a lazy block
  // has had the mask put back by its return.
  static void Begin() {
    if (real_depth_ == 0) Block();
    ++real_depth_;
    BeginLazily();
  }

  static void End() {
    --real_depth_;
    EndLazily();
  }

  // Blocks nothing itself, but a block that begins later lasts until this ends.
  static void BeginLazily() { ++depth_; }

  static void EndLazily() {
    if (--depth_ > 0 || !std::exchange(is_blocking_, false)) return;
    pthread_sigmask(SIG_UNBLOCK, &blocked_by_us_, nullptr);
  }

 private:
  // A handler may begin a block that its interrupted thread then ends. So End
  // takes away what was added, and does not put a whole mask back.
  static void Block() {
    sigset_t signals{};
    sigset_t hosts{};
    sigfillset(&signals);
    // Blocking a fault would make it fatal.
    for (int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP}) {
      sigdelset(&signals, fault);
    }
    pthread_sigmask(SIG_BLOCK, &signals, &hosts);
    if (!is_blocking_) sigemptyset(&blocked_by_us_);
    for (size_t i = 0; i < sizeof signals; ++i) {
      reinterpret_cast<unsigned char*>(&blocked_by_us_)[i] |=
          reinterpret_cast<unsigned char*>(&signals)[i] &
          ~reinterpret_cast<unsigned char*>(&hosts)[i];
    }
    is_blocking_ = true;
  }

  static inline thread_local int depth_ = 0;  // With the lazy ones.
  static inline thread_local int real_depth_ = 0;
  static inline thread_local bool is_blocking_ = false;
  static inline thread_local sigset_t blocked_by_us_;
};

// A lock whose holder takes no signal. A handler that called exit would
// otherwise keep it for ever, from the host's destructors and other threads.
class PREWAL_LOCKING(capability("mutex")) Mutex {
 public:
  struct Robust {};

  constexpr Mutex() = default;

  // For a BriefLock, and for memory that is shared with children. If its
  // holder's process ends, the lock passes on, and what it guards may be half
  // changed.
  explicit Mutex(Robust /*tag*/) { MakeRobust(); }
  Mutex(const Mutex&) = delete;

  void Lock() PREWAL_LOCKING(acquire_capability()) {
    SignalBlock::Begin();
    ++held_by_thread_;
    Acquire(pthread_mutex_lock);
  }

  void Unlock() PREWAL_LOCKING(release_capability()) {
    Release();
    --held_by_thread_;
    SignalBlock::End();
  }

  // Its holder may be a thread that a forked child does not have.
  void ResetInChild() {
    MakeRobust();
    borrowers_ = 0;
  }

  // For its holder: whether that is a handler which has met a BriefLock.
  bool is_borrowed() const { return borrowers_ > 0; }

  // True on entry to prewal only in the handler of a fault. A BriefLock does
  // not count.
  static bool IsAnyHeldByThisThread() { return held_by_thread_ > 0; }

 private:
  friend class BriefLock;

  void MakeRobust() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &attributes);
    pthread_mutexattr_destroy(&attributes);
  }

  bool Acquire(int (*lock)(pthread_mutex_t*)) {
    const int result = lock(&mutex_);
    if (result == EDEADLK) ++borrowers_;
    if (result == EOWNERDEAD) {
      pthread_mutex_consistent(&mutex_);
      borrowers_ = 0;
    }
    return result != EBUSY;
  }

  void Release() {
    if (borrowers_ > 0) {
      --borrowers_;
    } else {
      pthread_mutex_unlock(&mutex_);
    }
  }

  static inline thread_local int held_by_thread_ = 0;

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  int borrowers_ =
      0;  // Signal handlers that have met their thread's BriefLock.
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

// Holds a robust Mutex without blocking signals, which would take two system
// calls. It is for a few instructions that do no I/O, and that leave the WAL
// fit to be written and closed at each step: a handler that meets it borrows
// the lock. If it has to wait, or a SignalBlock begins under it, signals are
// blocked until it ends.
class PREWAL_LOCKING(scoped_lockable) BriefLock {
 public:
  explicit BriefLock(Mutex* mutex) PREWAL_LOCKING(acquire_capability(mutex))
      : mutex_(mutex) {
    const bool is_acquired = mutex_->Acquire(pthread_mutex_trylock);
    SignalBlock::BeginLazily();
    if (is_acquired) return;
    const SignalBlock until_the_lock_ends;
    mutex_->Acquire(pthread_mutex_lock);
  }
  BriefLock(const BriefLock&) = delete;
  ~BriefLock() PREWAL_LOCKING(release_capability()) {
    mutex_->Release();
    SignalBlock::EndLazily();
  }

 private:
  Mutex* const mutex_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_MUTEX_H_
