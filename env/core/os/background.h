#ifndef PREWAL_ENV_CORE_OS_BACKGROUND_H_
#define PREWAL_ENV_CORE_OS_BACKGROUND_H_

#include <semaphore.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>

#include "env/core/os/io.h"
#include "env/core/os/process.h"

namespace prewal::core {

// Something that the background threads tend, such as a padded WAL or a metrics
// file.
class Watched {
 public:
  virtual ~Watched() = default;

  // For work that is not a WAL's. No disk has this number, so such work never
  // holds up a WAL's, however long it hangs.
  static constexpr dev_t kNoDevice = 0;

  // The disk that its work waits for.
  virtual dev_t device() const = 0;

  // Stands for the database in whose directory its work opens files, if any.
  virtual const void* database() const { return nullptr; }

  // Called by the watcher. It must not wait for a disk, nor for a lock whose
  // holder does.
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
// The threads start on first need, and end two seconds after the last thing
// that they watched. They also end once they are the process's only threads,
// as after main's pthread_exit. The C library then ends the process on the last
// of them, whose signals stay blocked. Thread-safe.
class Background {
 public:
  static Background& Get();

  // Makes sure that the watcher and a worker run, for the next two seconds and
  // for as long as anything is watched.
  [[nodiscard]] Errno Start();

  // Also tries to start the threads. Only Start tells whether that works.
  void Watch(const std::shared_ptr<Watched>& file);
  void Unwatch(const std::shared_ptr<Watched>& file);

  // Has file->Work() called soon, if it is watched. It takes no lock and
  // starts no thread.
  void Request(Watched* file);

  // Waits until no work for `database` is requested or under way. It gives up
  // after five seconds, because the worker may need a lock that the caller's
  // thread held when a signal handler began.
  void AwaitWorkFor(const void* database);

  // Whether no request is left.
  bool IsIdle();

  // In a forked child, which has none of the threads.
  void ResetInChild() PREWAL_REQUIRES(table_mutex);

 private:
  Background();
  Errno StartThreads() PREWAL_REQUIRES(table_mutex);
  Errno StartWorker() PREWAL_REQUIRES(table_mutex);
  void RunWatcher();
  void RunWorker();

  // Each returns whether its thread is to go on.
  bool KeepWatching();
  bool WorkOnNext();

  void InspectWatched();
  bool HasWorkFor(const void* database);
  std::shared_ptr<Watched> NextRunnable() PREWAL_REQUIRES(table_mutex);

  std::set<std::shared_ptr<Watched>> watched_ PREWAL_GUARDED_BY(table_mutex);
  // What each busy device's worker is tending.
  std::map<dev_t, const Watched*> running_ PREWAL_GUARDED_BY(table_mutex);
  size_t workers_ PREWAL_GUARDED_BY(table_mutex) = 0;
  bool has_watcher_ PREWAL_GUARDED_BY(table_mutex) = false;
  int idle_polls_ PREWAL_GUARDED_BY(table_mutex) = 0;
  // The watcher's requests all have ticket 1, and so come first.
  std::atomic<uint64_t> last_ticket_{1};
  sem_t requested_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_BACKGROUND_H_
