#ifndef PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_
#define PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "env/core/live/descriptors.h"
#include "env/core/live/extend.h"
#include "env/core/os/io.h"
#include "env/core/os/units.h"

namespace prewal::core {

// A log file that may have a tail of zeros, and the order of system calls that
// keeps it recoverable. Whatever part of the unsynced state a crash keeps, the
// file is then either what plain appends could have left, or marked:
//
//   | synced | unsynced, <= 2 MiB | zeros, allocated or a hole | blank block |
//   0                            end                                      size
//
// Appends move the descriptor's own offset, so a write that bypasses this class
// lands at the end too. Its owner serialises all calls, except where noted.
class PaddedFile {
 public:
  // What a sync that starts now will have made durable.
  struct SyncPoint {
    uint64_t end;
    uint64_t size_bytes;
    uint64_t epoch;
  };

  // The file holds `end` bytes, and its descriptor stands there.
  PaddedFile(const Descriptors* descriptors, uint64_t end, Mechanism mechanism,
             bool allow_fallocate);

  // These three may be called at any time.
  uint64_t end() const { return end_; }
  uint64_t size_bytes() const { return size_bytes_; }  // 0 without a tail.
  bool has_tail() const { return size_bytes_ != 0; }

  uint64_t unsynced_bytes() const { return end_ - synced_end_; }

  // Whether the disk may still hold a tail that Trim has removed.
  bool has_unsynced_trim() const { return has_unsynced_trim_; }

  // How much Write may take before a sync or Grow. A limit is a sector's end.
  uint64_t RoomBytes() const;

  // Whether `bytes` more would be too much to have unsynced in a tail.
  bool ExceedsUnsyncedLimit(uint64_t bytes) const;

  // Says that the next Write continues a fragment.
  void ContinueFragment();

  // Appends at most `room_bytes`, and drops what it wrote from `*data`. Without
  // a tail it may be called at any time.
  [[nodiscard]] Errno Write(uint64_t room_bytes, std::string_view* data);

  // Whether the engine's descriptor was written, moved or closed unseen.
  bool WasBypassed() const { return OffsetOf(descriptors_.engines()) != end_; }

  // Whether such writes have gone on since the last call.
  bool IsBeingBypassed();

  // Whether Zero or Trim has met one since the last call. At any time.
  bool TakeFearOfLoss() { return fears_loss_.exchange(false); }

  // Whether another descriptor has lengthened a file without a tail.
  bool HasGrownUnseen() const;

  // Says that a child may append through a descriptor of its own. Without a
  // tail, appends then go to the file's real end, and so overwrite nothing.
  void ExpectOtherWriters();

  // Gives the file a tail. After an error has_tail() may be true: Trim.
  [[nodiscard]] Errno BeginTail(uint64_t size_bytes, uint64_t* zero_bytes);

  // Lengthen the tail, and write zeros where no append can be yet. They may run
  // beside anything but Trim and each other.
  [[nodiscard]] Errno Grow(uint64_t size_bytes, uint64_t* zero_bytes);
  [[nodiscard]] Errno Zero(uint64_t from, uint64_t to, uint64_t piece_bytes,
                           uint64_t* zero_bytes);

  // Removes the tail. Follow it with SyncPrivately.
  [[nodiscard]] Errno Trim();

  // Set the end of a file without a tail.
  [[nodiscard]] Errno Truncate(uint64_t size_bytes);
  void ResumeAt(uint64_t end);

  // The engine's own preallocation, which Trim drops with the tail. It counts
  // even if fallocate is not allowed, since RocksDB still truncates at close.
  [[nodiscard]] Errno ReserveForEngine(uint64_t from, uint64_t to);
  void RestoreReservation();
  bool has_reservation() const { return reserved_end_ != 0; }

  // Bracket a sync that the engine asked for. FinishSync takes its result and
  // returns the one to report.
  SyncPoint StartSync() const { return {end_, size_bytes_, epoch_}; }
  [[nodiscard]] Errno FinishSync(const SyncPoint& point, Errno error);

  // A sync of our own. The kernel reports a write error to a descriptor only
  // once, so an error is also kept for the engine.
  Errno SyncPrivately();
  Errno TakeKeptError() { return kept_error_.exchange(0); }

 private:
  uint64_t UnsyncedLimit() const;
  void NoteOutcome(const SyncPoint& point, Errno error);
  void RewriteAfterFailedSync();
  void FearLoss();
  Errno SetAppendMode(bool is_on) const;
  Errno Allocate(uint64_t from, uint64_t to, uint64_t* zero_bytes) const;

  const Descriptors& descriptors_;
  const Mechanism mechanism_;
  const bool allow_fallocate_;
  const bool was_resumed_;
  std::atomic<uint64_t> end_;
  std::atomic<uint64_t> size_bytes_{0};
  std::atomic<Errno> kept_error_{0};
  std::atomic<bool> fears_loss_{false};
  uint64_t synced_end_ = 0;
  uint64_t writable_end_ = 0;  // The blank block of the shortest size on disk.
  uint64_t fence_ = 0;         // Writes stop here until it is synced.
  uint64_t failed_from_ = kNever;  // What a failed sync was to write.
  uint64_t reserved_end_ = 0;
  uint64_t bypassed_end_ = 0;
  uint64_t epoch_ = 0;  // Changes when the file shrinks or a tail begins.
  bool has_unsynced_trim_ = false;
  bool expects_other_writers_ = false;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_
