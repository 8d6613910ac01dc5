#ifndef PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_
#define PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "env/core/format/log_format.h"
#include "env/core/format/skip.h"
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
// A tail that a reader may have seen is not overwritten, but skipped. All that
// lies before the appends is then durable, and they are plain ones:
//
//   | synced | zeros, for good | stretched fragment | the log goes on |
//
//            BeginTail          Skip
//   kPlain -----------> kPadded -----> kSkipped
//     ^  ^---- Trim ------' |             |
//     '------- Moved -------'-------------'
//
// Offsets are the log's, as the engine counts them. Appends move the
// descriptor's own offset, so a write that bypasses this class lands at the end
// too. It holds no pointer, since processes share it. Its owner serialises all
// calls, except where noted, and passes each a descriptor of the file.
class PaddedFile {
 public:
  enum class Shape { kPlain, kPadded, kSkipped };

  // The most of the log that a stretched fragment may stand for.
  static constexpr size_t kMaxReplacedBytes = 3 * kBlockBytes;

  // What a sync that starts now will have made durable.
  struct SyncPoint {
    uint64_t end;
    uint64_t size_bytes;
    uint64_t epoch;
  };

  // The file holds `end` bytes, and its descriptor stands there.
  PaddedFile(uint64_t end, Mechanism mechanism, bool allow_fallocate);

  // These may be called at any time.
  Shape shape() const { return shape_; }
  bool is_plain() const { return shape_ == Shape::kPlain; }
  bool has_tail() const { return shape_ == Shape::kPadded; }
  bool is_skipped() const { return shape_ == Shape::kSkipped; }
  uint64_t end() const { return end_; }
  bool writes_zeros() const { return mechanism_ == Mechanism::kZeros; }

  uint64_t size_bytes() const { return has_tail() ? size_bytes_ : 0; }
  uint64_t unsynced_bytes() const { return end_ - synced_end_; }

  // Where in the file the next append goes.
  uint64_t file_end() const { return end_ + shift_bytes_; }

  // Whether the disk may still hold a tail that Trim has removed.
  bool has_unsynced_trim() const { return has_unsynced_trim_; }

  // How much Write may take before a sync or Grow. A limit is a sector's end.
  uint64_t RoomBytes() const;

  // Whether `bytes` more would be too much to have unsynced in a tail.
  bool ExceedsUnsyncedLimit(uint64_t bytes) const;

  // Says that the next Write continues a fragment.
  void ContinueFragment();

  // Appends at most `room_bytes`, and drops what it wrote from `*data`. On a
  // plain file it may be called at any time.
  [[nodiscard]] Errno Write(int fd, uint64_t room_bytes,
                            std::string_view* data);

  // Reads exactly `bytes` of the log, as the engine wrote them.
  [[nodiscard]] Errno Read(int fd, uint64_t offset, size_t bytes,
                           char* data) const;

  // Where the log ends if the writes that bypassed this class are counted.
  uint64_t EndWithBypasses(int fd) const;
  void CountBypasses(int fd) { end_ = EndWithBypasses(fd); }

  // Whether the descriptor was written, moved or closed unseen.
  bool WasBypassed(int fd) const { return OffsetOf(fd) != file_end(); }

  // Whether such writes have gone on since the last call.
  bool IsBeingBypassed(int fd);

  // Says that one of them may be lost, and asks. At any time.
  void FearLoss();
  bool TakeFearOfLoss() { return fears_loss_.exchange(false); }

  // Gives the file a tail, which is a hole so far.
  [[nodiscard]] Errno BeginTail(int fd, uint64_t size_bytes);
  [[nodiscard]] Errno Grow(int fd, uint64_t size_bytes);

  // The same, for an empty log whose file has that size already.
  void InheritTail(uint64_t size_bytes);

  // Writes zeros where no append can be yet. It may run beside Write and Grow.
  [[nodiscard]] Errno Zero(int fd, uint64_t from, uint64_t to,
                           uint64_t piece_bytes, uint64_t* zero_bytes);

  // Call before a Write of `bytes` into zeros that are not cached. It writes
  // the last page whole, or else the kernel would read that from the disk
  // first.
  void CacheLastPage(int fd, uint64_t bytes, uint64_t zeros_end);

  // What the other mechanisms do in its place. At any time. Where there is no
  // fallocate, writes_zeros() becomes true.
  [[nodiscard]] Errno Allocate(int fd, uint64_t from, uint64_t to);

  // Makes the records durable, as Trim requires.
  Errno Settle(int fd);

  // Removes the tail. Follow it with SyncPrivately, or with UndoTrim.
  [[nodiscard]] Errno Trim(int fd);
  [[nodiscard]] Errno UndoTrim(int fd);

  // Leaves the tail as it is, and appends `stretched` behind it in place of the
  // start of `*data`. After an error nothing has changed.
  [[nodiscard]] Errno Skip(int fd, const Stretched& stretched,
                           std::string_view* data);

  // The file is now a plain and durable copy of the log.
  void Moved();

  // For a process that takes over from one that may have died within a call.
  [[nodiscard]] Errno Recover(int fd);

  // Sets the end of a plain file.
  [[nodiscard]] Errno Truncate(int fd, uint64_t size_bytes);

  // The engine's own preallocation, which a trim or a move drops. It counts
  // even if fallocate is not allowed, since RocksDB still truncates at close.
  [[nodiscard]] Errno ReserveForEngine(int fd, uint64_t from, uint64_t to);
  bool has_reservation() const { return reserved_end_ != 0; }

  // Makes it again in `fd`, which has `from` bytes. At any time.
  void RestoreReservation(int fd, uint64_t from) const;

  // Bracket a sync that the engine asked for. FinishSync takes its result and
  // returns the one to report.
  SyncPoint StartSync() const { return {end_, size_bytes(), epoch_}; }
  [[nodiscard]] Errno FinishSync(const SyncPoint& point, Errno error);

  // A sync of our own. The kernel reports a write error to a descriptor only
  // once, so an error is also kept for the engine.
  Errno SyncPrivately(int fd);
  void KeepError(Errno error);
  Errno TakeKeptError() { return kept_error_.exchange(0); }

 private:
  uint64_t UnsyncedLimit() const;
  void NoteOutcome(const SyncPoint& point, Errno error);
  void BecomePlain(uint64_t end);

  const bool allow_fallocate_;
  const bool was_resumed_;
  std::atomic<Mechanism> mechanism_;
  std::atomic<Shape> shape_{Shape::kPlain};
  std::atomic<uint64_t> end_;
  std::atomic<uint64_t> reserved_end_{0};
  std::atomic<Errno> kept_error_{0};
  std::atomic<bool> fears_loss_{false};
  uint64_t size_bytes_ = 0;  // Of the last tail.
  uint64_t synced_end_ = 0;
  uint64_t writable_end_ = 0;  // The blank block of the shortest size on disk.
  uint64_t fence_ = 0;         // Writes stop here until it is synced.
  uint64_t failed_from_ = kNever;  // What a failed sync was to write.
  uint64_t bypassed_end_ = 0;
  uint64_t epoch_ = 0;  // Changes with the shape, and when the file shrinks.
  bool has_unsynced_trim_ = false;

  // After a skip: the bytes that the stretched fragment stands for, where they
  // begin in the log, and how much further on in the file all later ones are.
  uint64_t skip_from_ = 0;
  uint64_t shift_bytes_ = 0;
  size_t replaced_bytes_ = 0;
  char replaced_[kMaxReplacedBytes];  // Untouched pages take no memory.
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_
