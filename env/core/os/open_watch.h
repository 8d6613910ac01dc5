#ifndef PREWAL_ENV_CORE_OS_OPEN_WATCH_H_
#define PREWAL_ENV_CORE_OS_OPEN_WATCH_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "env/core/os/io.h"
#include "env/core/os/process.h"

namespace prewal::core {

// Tells that a file has been opened, by anyone, this process included. The
// kernel queues the event before the opener's open() returns, and nobody waits
// for us. One inotify instance serves all of a process's watches.
//
// The owner of a watch serialises its calls, except where noted.
class OpenWatch {
 public:
  enum class Kind {
    kStanding,
    // It leaves out the opens that are made under an OwnOpen.
    kOfOthers,
    // For a directory, whose files' opens count too. Its first event ends it.
    kOnce,
  };

  // Lives while this process opens a file that a kOfOthers may watch. inotify
  // names no process, so another's open in the same moment is left out too.
  class OwnOpen {
   public:
    OwnOpen();
    OwnOpen(const OwnOpen&) = delete;
    ~OwnOpen();
  };

  // Hands each event that is queued by now to its watches. If there is none,
  // that takes one system call and no lock. Thread-safe.
  static void Collect();

  // Ends all watches if the host has closed the instance and reused its number,
  // which Collect may not notice. Thread-safe.
  static void Verify();

  // Ends all watches, since their events are the parent's.
  static void ResetInChild() PREWAL_REQUIRES(table_mutex);

  OpenWatch() = default;
  OpenWatch(const OpenWatch&) = delete;
  ~OpenWatch() { Stop(); }

  // Replaces what it watched before.
  [[nodiscard]] Errno Start(const std::string& path,
                            Kind kind = Kind::kStanding);
  void Stop();

  // Whether Collect has met an open since the last call. Events that the kernel
  // had no room for count as one.
  bool TakeOpen();

  // If not, an open may have gone unnoticed.
  bool is_active() const;

  // The same, for any thread.
  bool IsActiveFromAnyThread() const;

  struct Target;

 private:
  std::shared_ptr<Target> target_;  // Changed under table_mutex.
  uint64_t taken_opens_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_OPEN_WATCH_H_
