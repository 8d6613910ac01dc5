#ifndef PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_
#define PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "env/core/format/log_format.h"
#include "env/core/format/skip.h"
#include "env/core/os/io.h"
#include "env/core/os/units.h"
#include "prewal/options.h"

namespace prewal::core {

// A log file that may be padded with zeros, and the order of system calls that
// keeps it recoverable. Whatever part of the unsynced state a crash keeps, the
// file is then either what plain appends could have left, or marked:
//
//   | synced | unsynced, <= 2 MiB | zeros, allocated or a hole | blank block |
//   0                            end                                      size
//
// Padding that a reader may have seen is not overwritten, but skipped. All that
// lies before the appends is then durable, and they are plain ones:
//
//   | synced | zeros, for good | stretched fragment | the log goes on |
//
// It owns the file's state and the log's end. Offsets are the log's, as the
// engine counts them. Appends move the descriptor's own offset, so a write that
// bypasses this class lands at the end too. It holds no pointer, since
// processes share it. Its user serialises all calls, except where noted, and
// passes each a descriptor of the file.
class PaddedFile {
 public:
  // The table in padded_file.cc has every way from one to another.
  enum class State {
    kPlain,
    kTrimmed,       // Plain, but the disk may still hold the padding.
    kPadded,        // Appends overwrite the padding.
    kLeftToReader,  // The next record skips it.
    kInDoubt,       // A reader may have missed a write, so only a move helps.
    kSkipped,       // Appends go on behind the padding.
  };

  // What a sync that starts now will have made durable.
  struct SyncPoint {
    uint64_t end;
    uint64_t size_bytes;  // 0 unless the file is padded.
    uint64_t epoch;
  };

  // The most of the log that a stretched fragment may stand for.
  static constexpr size_t kMaxReplacedBytes = 3 * kBlockBytes;

  // The file holds `end` bytes, and its descriptor stands there.
  PaddedFile(uint64_t end, Mode mode, bool allow_fallocate);

  // These may be called at any time.
  State state() const { return state_; }
  bool is_plain() const { return state_ <= State::kTrimmed; }
  bool is_padded() const;  // From kPadded to kInDoubt.
  bool is_skipped() const { return state_ == State::kSkipped; }
  uint64_t end() const { return end_; }
  bool writes_zeros() const { return mode_ == Mode::kZeros; }

  // Whether the padding, overwritten or skipped, is a reader's.
  bool belongs_to_reader() const { return state_ >= State::kLeftToReader; }

  uint64_t size_bytes() const { return is_padded() ? padding_.size_bytes : 0; }
  uint64_t born_size_bytes() const { return born_size_bytes_; }
  uint64_t unsynced_bytes() const { return end_ - synced_end_; }

  // Where in the file the next append goes.
  uint64_t file_end() const { return end_ + skip_.shift_bytes; }

  // How far the padding has been given its zeros, and how far by a spare.
  uint64_t zeros_end() const { return is_padded() ? padding_.zeros_end : 0; }
  uint64_t spare_end() const { return is_padded() ? padding_.spare_end : 0; }
  void set_zeros_end(uint64_t end) { padding_.zeros_end = end; }

  // How much Write may take before a sync or Grow. A limit is a sector's end.
  uint64_t RoomBytes() const;

  // Whether `bytes` more would be too much to have unsynced in padding.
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

  // Says that one of them may have been lost, which fails the next sync. The
  // second function says so once, for a warning. Both at any time.
  void NotePossibleLoss();
  bool TakePossibleLoss() { return may_have_lost_.exchange(false); }

  // Gives the file padding, which is a hole so far.
  [[nodiscard]] Errno Pad(int fd, uint64_t size_bytes);
  [[nodiscard]] Errno Grow(int fd, uint64_t size_bytes);

  // An empty log goes on in a spare of that size, with zeros up to `zeros_end`.
  void BeginInSpare(uint64_t size_bytes, uint64_t zeros_end);

  // Backs [from, to), where no append can be yet, as the mode says. It may run
  // beside Write and Grow. Without fallocate, writes_zeros() becomes true.
  [[nodiscard]] Errno Fill(int fd, uint64_t from, uint64_t to,
                           uint64_t piece_bytes, uint64_t* zero_bytes);

  // Call before a Write of `bytes`. A spare's zeros are not cached, so this
  // writes the last page whole, or the kernel would read it from the disk.
  void CacheLastPage(int fd, uint64_t bytes);

  // Makes the records durable, as Trim requires.
  Errno SyncRecords(int fd);

  // Removes the padding, and puts it back if `was_opened` then says so: that
  // reader may have passed the zeros already, and waits behind them.
  [[nodiscard]] Errno Trim(int fd, const std::function<bool()>& was_opened);

  void LeaveToReader() { Apply(Event::kLeaveToReader); }
  void Doubt() { Apply(Event::kDoubt); }

  // Leaves the padding as it is, and appends `stretched` behind it in place of
  // the start of `*data`. After an error nothing has changed.
  [[nodiscard]] Errno Skip(int fd, const Stretched& stretched,
                           std::string_view* data);

  // The file is now a plain and durable copy of the log.
  void Moved();

  // For a process that takes over from one that may have died within a call.
  [[nodiscard]] Errno TakeOver(int fd);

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
  enum class Event {
    kPad,
    kLeaveToReader,
    kDoubt,
    kSkip,
    kTrim,
    kSyncTrim,
    kLetGo,  // The log goes on in a plain file, or the file is out of reach.
  };

  // What is known of the last padding. Pad starts it afresh.
  struct Padding {
    uint64_t size_bytes = 0;
    uint64_t writable_end = 0;  // The blank block of the shortest size on disk.
    uint64_t zeros_end = 0;
    uint64_t spare_end = 0;
    uint64_t split_sector_end = 0;  // Writes stop here until it is synced.
    uint64_t failed_from = kNever;  // What a failed sync was to write.
  };

  // Zeros unless the file is skipped.
  struct Skipped {
    uint64_t from = 0;          // Where in the log the stretched fragment is.
    size_t replaced_bytes = 0;  // How much of the log it stands for.
    uint64_t shift_bytes = 0;   // How much further on all later bytes lie.
  };

  void Apply(Event event);
  void BecomePadded(uint64_t size_bytes);
  void SetPlainEnd(uint64_t end);
  uint64_t UnsyncedLimit() const;
  void NoteOutcome(const SyncPoint& point, Errno error);

  const bool allow_fallocate_;
  const bool was_resumed_;
  uint64_t born_size_bytes_ = 0;  // Of the spare that it began in, if any.
  std::atomic<Mode> mode_;        // kZeros, kFallocate or kSparse.
  std::atomic<State> state_{State::kPlain};
  std::atomic<uint64_t> end_;
  std::atomic<uint64_t> reserved_end_{0};
  std::atomic<Errno> kept_error_{0};
  std::atomic<bool> may_have_lost_{false};
  uint64_t synced_end_ = 0;
  uint64_t bypassed_end_ = 0;
  uint64_t epoch_ = 0;  // A sync that began in an earlier one shows nothing.
  Padding padding_;
  Skipped skip_;
  char replaced_[kMaxReplacedBytes];  // Untouched pages take no memory.
};

inline Errno PaddedFile::Write(int fd, uint64_t room_bytes,
                               std::string_view* data) {
  size_t written_bytes = 0;
  const Errno error =
      WriteAt(fd, kOwnOffset, data->substr(0, room_bytes), &written_bytes);
  end_ += written_bytes;
  data->remove_prefix(written_bytes);
  return error;
}

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_PADDED_FILE_H_
