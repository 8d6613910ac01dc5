#ifndef PREWAL_ENV_CORE_OS_BACKGROUND_H_
#define PREWAL_ENV_CORE_OS_BACKGROUND_H_

#include <semaphore.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>

#include "env/core/os/io.h"
#include "env/core/os/process.h"

namespace prewal::core {

// A WAL with a tail, or a metrics file, as the background threads see it.
class Watched {
 public:
  virtual ~Watched() = default;

  virtual dev_t device() const = 0;

  // Called by the watcher. Must wait for no disk, nor for a lock that does.
  virtual bool NeedsWork() = 0;

  // Called by a worker, never twice at once.
  virtual void Work() = 0;

 private:
  friend class Background;
  std::atomic<uint64_t> ticket_{0};  // Its place in the queue; 0 for none.
};

// The threads that all databases of a process share: one watcher, which looks
// for work ten times a second, and up to three workers, which do the I/O. A
// device gets one worker at a time, so a slow disk does not hold up another.
//
// The threads start on first need and are never joined, but do not keep a
// process alive. Thread-safe.
class Background {
 public:
  static Background& Get();

  // Makes sure that the watcher and a worker run.
  [[nodiscard]] Errno Start();

  void Watch(const std::shared_ptr<Watched>& file);
  void Unwatch(const std::shared_ptr<Watched>& file);

  // Has file->Work() called soon, if it is watched. Takes no lock.
  void Request(Watched* file);

  // Whether no request is left.
  bool IsIdle();

  // In a forked child, which has none of the threads.
  void ResetInChild() PREWAL_REQUIRES(table_mutex);

 private:
  Background();
  [[noreturn]] void RunWatcher();
  [[noreturn]] void RunWorker();
  void InspectWatched();
  void WorkOnNext();
  std::shared_ptr<Watched> NextRunnable() PREWAL_REQUIRES(table_mutex);
  Errno StartWorker() PREWAL_REQUIRES(table_mutex);

  std::set<std::shared_ptr<Watched>> watched_ PREWAL_GUARDED_BY(table_mutex);
  std::set<dev_t> busy_devices_ PREWAL_GUARDED_BY(table_mutex);
  size_t workers_ PREWAL_GUARDED_BY(table_mutex) = 0;
  bool has_watcher_ PREWAL_GUARDED_BY(table_mutex) = false;
  std::atomic<uint64_t> last_ticket_{1};  // The watcher's requests all have 1.
  sem_t first_watched_;
  sem_t requested_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_BACKGROUND_H_
