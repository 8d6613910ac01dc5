#ifndef PREWAL_ENV_CORE_LIVE_DESCRIPTORS_H_
#define PREWAL_ENV_CORE_LIVE_DESCRIPTORS_H_

#include <atomic>

#include "env/core/os/io.h"

namespace prewal::core {

// The descriptors of a live WAL. A host may close any number unseen and reuse
// it. So only the engine's own calls go to its number unchecked, as they would
// on stock; all that prewal does by itself goes through Checked().
class Descriptors {
 public:
  Descriptors(int fd, FileId id) : id_(std::move(id)), engines_(fd) {}

  const FileId& id() const { return id_; }
  int engines() const { return engines_; }
  int ExchangeEngines(int fd) { return engines_.exchange(fd); }

  // While there is a tail, a duplicate keeps the file and its lease within
  // reach. It shares the offset, and does not cross an exec.
  [[nodiscard]] Errno Duplicate();
  void CloseDuplicate();
  int duplicate() const { return duplicate_; }

  // As in os/lease.h. Their caller serialises these three.
  [[nodiscard]] Errno TakeLease(pid_t watcher_thread);
  void ReleaseLease();
  bool is_leased() const { return is_leased_; }

  // A descriptor that is the WAL's right now; -1 if none is left.
  int Checked() const;
  bool IsTheWal(int fd) const;

 private:
  const FileId id_;
  std::atomic<int> engines_;
  std::atomic<int> duplicate_{-1};
  bool is_leased_ = false;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_DESCRIPTORS_H_
