#ifndef PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_
#define PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "env/core/live/extend.h"
#include "env/core/os/io.h"

namespace prewal::core {

// A log file that may have a tail of zeros, and the order of system calls that
// keeps it recoverable. Whatever part of the unsynced state a crash keeps, the
// file is then either what plain appends could have left, or marked:
//
//   | synced | unsynced, <= 2 MiB | zeros, allocated or a hole | blank block |
//   0                            end                                      size
//
// Its owner serialises all calls, except where noted.
class PaddedFile {
 public:
  // What a sync that starts now will have made durable.
  struct SyncPoint {
    uint64_t end;
    uint64_t size_bytes;
    uint64_t epoch;
  };

  // `fd` is not owned. The file is empty, or ResumeAt says where it ends.
  PaddedFile(int fd, Mechanism mechanism, bool allow_fallocate);

  // These three may be called at any time.
  uint64_t end() const { return end_; }
  uint64_t size_bytes() const { return size_bytes_; }  // 0 without a tail.
  bool has_tail() const { return size_bytes_ != 0; }

  Mechanism mechanism() const { return mechanism_; }
  uint64_t unsynced_bytes() const { return end_ - synced_end_; }

  // Whether the disk may still hold a tail that Trim has removed.
  bool has_unsynced_trim() const { return has_unsynced_trim_; }

  // How much Write may take before a sync or Grow. A limit is a sector's end.
  uint64_t RoomBytes() const;

  // Whether `bytes` more would be too much to have unsynced in a tail.
  bool ExceedsUnsyncedLimit(uint64_t bytes) const;

  // Says that the next Write continues a fragment.
  void ContinueFragment();

  // Appends at most RoomBytes(), and drops what it wrote from `*data`.
  [[nodiscard]] Errno Write(std::string_view* data);

  // Takes the end from the descriptor. True if a write has bypassed Write.
  bool CatchUp();

  // Gives the file a tail. After an error has_tail() may be true: Trim.
  [[nodiscard]] Errno BeginTail(uint64_t size_bytes, uint64_t* zero_bytes);

  // Lengthens the tail. May run beside anything but Trim and another Grow.
  [[nodiscard]] Errno Grow(uint64_t size_bytes, uint64_t* zero_bytes);

  // Removes the tail. Follow it with SyncPrivately.
  [[nodiscard]] Errno Trim();

  // Sets the end of a file without a tail.
  [[nodiscard]] Errno Truncate(uint64_t size_bytes);
  void ResumeAt(uint64_t end);

  // The engine's own preallocation, which Trim drops with the tail.
  [[nodiscard]] Errno ReserveForEngine(uint64_t from, uint64_t to);
  void RestoreReservation();
  void DropReservation(uint64_t size_bytes);

  // Bracket a sync that the engine asked for. FinishSync takes its result and
  // returns the one to report.
  SyncPoint StartSync() const { return {end_, size_bytes_, epoch_}; }
  [[nodiscard]] Errno FinishSync(const SyncPoint& point, Errno error);

  // A sync of our own. The kernel reports a write error to a descriptor only
  // once, so an error is also kept for the engine.
  Errno SyncPrivately();
  Errno TakeKeptError() { return std::exchange(kept_error_, 0); }

 private:
  uint64_t UnsyncedLimit() const;
  void NoteDurable(const SyncPoint& point);
  Errno Allocate(uint64_t from, uint64_t to, uint64_t* zero_bytes) const;

  const int fd_;
  const Mechanism mechanism_;
  const bool allow_fallocate_;
  std::atomic<uint64_t> end_{0};
  std::atomic<uint64_t> size_bytes_{0};
  uint64_t synced_end_ = 0;
  uint64_t writable_end_ = 0;  // The blank block of the shortest size on disk.
  uint64_t fence_ = 0;         // Writes stop here until it is synced.
  uint64_t reserved_end_ = 0;
  uint64_t epoch_ = 0;  // Changes when the file shrinks or a tail begins.
  bool has_unsynced_trim_ = false;
  Errno kept_error_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_
