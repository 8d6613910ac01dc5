#ifndef PREWAL_ENV_CORE_OS_BACKGROUND_H_
#define PREWAL_ENV_CORE_OS_BACKGROUND_H_

#include <sys/types.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <set>

#include "env/core/os/io.h"

namespace prewal::core {

// A WAL with a tail, or a metrics file, as the background threads see it.
class Tended {
 public:
  virtual ~Tended() = default;

  virtual dev_t device() const = 0;

  // Called by the watcher. Must take no lock and wait for no disk.
  virtual bool NeedsTending() = 0;

  // Called by a worker, never twice at once.
  virtual void Tend() = 0;
};

// The threads that all databases of a process share: one watcher, which waits
// for lease notices, and up to three workers, which do the I/O. A device gets
// one worker at a time, so a slow disk does not hold up another's openers.
//
// The threads start on first need and are never joined. Thread-safe.
class Background {
 public:
  static Background& Get();

  // Makes sure that the watcher and a worker run.
  [[nodiscard]] Errno Start(pid_t* watcher_thread);

  void Watch(const std::shared_ptr<Tended>& file);
  void Unwatch(const std::shared_ptr<Tended>& file);

  // Has file->Tend() called soon. Requires Start().
  void Request(const std::shared_ptr<Tended>& file);

  // Returns once no request is left.
  void Drain();

  // In a forked child, which has none of the threads. Requires table_mutex.
  void ResetInChild();

 private:
  using Queue = std::deque<std::shared_ptr<Tended>>;

  [[noreturn]] void RunWatcher();
  [[noreturn]] void RunWorker();
  void InspectWatched();
  void Enqueue(const std::shared_ptr<Tended>& file, bool urgent);
  Queue::iterator NextRunnable();
  Errno StartWorker();

  // Guarded by table_mutex.
  std::set<std::shared_ptr<Tended>> watched_;
  Queue queue_;
  std::set<dev_t> busy_devices_;
  bool watcher_started_ = false;
  pid_t watcher_thread_ = 0;
  size_t workers_ = 0;
  std::condition_variable watcher_changed_;  // watched_ or watcher_thread_.
  std::condition_variable work_queued_;
  std::condition_variable work_done_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_BACKGROUND_H_
