#ifndef PREWAL_ENV_CORE_LIVE_SPARE_H_
#define PREWAL_ENV_CORE_LIVE_SPARE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "env/core/live/unnamed_file.h"
#include "env/core/os/background.h"
#include "env/core/policy/space.h"
#include "env/core/report/directory.h"

namespace prewal::core {

// A spare that has left the background, and is about to become a WAL.
struct ReadySpare {
  UnnamedFile file;
  uint64_t size_bytes = 0;  // Whole blocks, the last of them a hole.
  uint64_t zeros_end = 0;   // A whole number of pages.
};

// A database's next WAL, which is given its full size and its zeros while the
// present one is written. Zeros in another file cost no commit a journal
// commit. It holds no data, so any failure just ends it, for good.
//
//   kUnbegun --KeepPaceWith--> kPreparing --Take, End, quiet, an error--> kOver
//
// Thread-safe. Only Take and Delete wait for the disk.
class Spare final : public Watched, public std::enable_shared_from_this<Spare> {
 public:
  // For WALs of about `wal_bytes`, on `device`.
  Spare(std::shared_ptr<Directory> directory, dev_t device, uint64_t wal_bytes);

  // After each sync of the present WAL, which has reached `wal_end`: has the
  // background keep pace with it. The owner serialises these calls.
  void KeepPaceWith(uint64_t wal_end, uint64_t flush_bytes);

  bool is_preparing() const { return stage_ == Stage::kPreparing; }

  // Ends it, and returns it if it has any zeros.
  std::optional<ReadySpare> Take();

  // Has the background delete it.
  void End();

  // Deletes it at once, however busy the background is with other databases.
  void Delete();

  void ResetInChild() PREWAL_UNCHECKED_LOCKING;

  dev_t device() const override { return device_; }
  const void* database() const override { return directory_.get(); }
  bool NeedsWork() override;
  void Work() override;

 private:
  enum class Stage { kUnbegun, kPreparing, kBeingTaken, kOver };

  Errno Create() PREWAL_REQUIRES(mutex_);
  Errno TendPiece() PREWAL_REQUIRES(mutex_);
  UnnamedFile LetGo() PREWAL_REQUIRES(mutex_);

  const std::shared_ptr<Directory> directory_;
  const dev_t device_;
  const uint64_t wal_bytes_;
  std::atomic<Stage> stage_{Stage::kUnbegun};

  // The first KeepPaceWith sets these, before the background looks.
  uint64_t first_wal_end_ = 0;
  uint64_t full_end_ = 0;  // Of the zeros, once it is complete.
  uint64_t piece_bytes_ = 0;

  std::atomic<uint64_t> wanted_end_{0};
  std::atomic<uint64_t> tended_end_{0};  // Follows it, a piece at a time.
  std::atomic<uint64_t> zeros_end_{0};
  std::atomic<uint64_t> quiet_at_nanos_{0};

  Mutex mutex_;  // Held across the background's I/O.
  UnnamedFile file_
      PREWAL_GUARDED_BY(mutex_);  // Changes under table_mutex too.
  SpaceClaim space_ PREWAL_GUARDED_BY(mutex_);
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_SPARE_H_
