#ifndef PREWAL_ENV_CORE_LIVE_SEGMENT_H_
#define PREWAL_ENV_CORE_LIVE_SEGMENT_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "env/core/format/framing.h"
#include "env/core/live/padded_file.h"
#include "env/core/os/background.h"
#include "env/core/os/io.h"
#include "env/core/os/mutex.h"
#include "env/core/policy/volume.h"
#include "env/core/report/directory.h"
#include "prewal/options.h"

namespace prewal::core {

// One live WAL: decides when it has a tail, and keeps its writer, its readers
// and the background threads out of each other's way. Thread-safe.
//
// States:
//
//             BeginTail: lease, size up
//    plain  ------------------------------>  pre-sized
//      |    <------------------------------     |
//      |      Trim: sync, size down,            |
//      |      release the lease, sync           | Trim
//      +---------------> sealed <---------------+
//
// A sealed WAL is plain for good, and may still be appended to. In a forked
// child every segment is sealed and parked: its descriptor is a placeholder
// until the child uses it.
//
// Locks, in the order in which they are taken:
//
//   mutex_       All state. Held across appends, trims and private syncs, but
//                not across the engine's syncs, reads or fills.
//   fill_mutex_  Held across a fill. Taken under mutex_ and kept without it,
//                so whoever holds mutex_ can wait for a fill to end.
//   table_mutex  See process.h.
//
// The preload takes its own, for a descriptor or a crashed WAL, before these.
class Segment final : public Tended,
                      public std::enable_shared_from_this<Segment> {
 public:
  struct Config {
    Options options;
    bool allow_fallocate = true;
    // The descriptor is the engine's, which also truncates and closes it, and
    // no reader shares it.
    bool borrows_descriptor = false;
    // It may be a checkpoint's or a backup's copy of a WAL.
    bool may_be_a_copy = false;
  };

  // `fd` is the only descriptor of the file `name` in `directory`, which is
  // empty or ends with a whole record.
  Segment(int fd, const struct stat& status,
          std::shared_ptr<Directory> directory, std::string name,
          const Config& config);

  int fd() const { return fd_; }
  bool borrows_descriptor() const { return borrows_descriptor_; }
  FileId id() const { return id_; }
  const std::string& name() const { return name_; }
  Directory& directory() const { return *directory_; }
  const Options& options() const { return options_; }
  const Volume& volume() const { return volume_; }
  uint64_t end() const { return file_.end(); }

  // Whether the file can never have a tail again, and so needs no hiding.
  bool is_final() const { return is_final_; }

  // Says why a database that has not written yet is not pre-sized, if it is
  // known.
  void ReportFirstDecision();

  // After an error, end() says how much was written.
  [[nodiscard]] Errno Append(std::string_view data);

  // May overlap Append. Also returns what a private sync met since the last.
  [[nodiscard]] Errno Sync(SyncKind kind);

  [[nodiscard]] Errno Reserve(uint64_t from, uint64_t to);
  [[nodiscard]] Errno Truncate(uint64_t size_bytes);

  // Makes the file a stock one, durably and for good. `reason` is reported
  // unless it is kNone. May be repeated after an error.
  [[nodiscard]] Errno Seal(Reason reason);

  // Seals. If Reserve was used, then truncates to `size_bytes`, as the engine's
  // own file would. Once, and only Read may follow.
  [[nodiscard]] Errno Close(uint64_t size_bytes);

  // Readers share the descriptor, which is closed when the last user leaves.
  // AddUser requires that Close has not begun.
  void AddUser() { ++users_; }
  Errno RemoveUser();
  [[nodiscard]] Errno Read(uint64_t offset, size_t bytes, char* data,
                           size_t* read_bytes);

  // Makes fd() usable in a forked child.
  [[nodiscard]] Errno EnsureOpen();

  // These two give up if the segment stays locked; see LockUnlessStuck.
  void TrimBeforeFork();
  void SealAtExit();

  void ParkInChild(const ScopedFd& placeholder);

  dev_t device() const override { return id_.first; }
  bool NeedsTending() override { return DueTrim() != Reason::kNone; }
  void Tend() override;

 private:
  // A reason that holds for a time, whatever the policy says.
  struct Hold {
    Reason reason = Reason::kNone;
    uint64_t until_nanos = 0;
  };

  Reason DueTrim();

  // All of these require mutex_.
  void Reconsider(uint64_t append_bytes, bool continues_fragment);
  Reason Objection(uint64_t append_bytes, bool continues_fragment);
  void BeginTail(uint64_t append_bytes);
  Errno MakeRoom(uint64_t append_bytes);
  Errno WritePiece(std::string_view* data);
  bool IsWindowLow() const;
  void Replenish(std::unique_lock<Mutex>* lock);
  void YieldLease();
  void StandAside(Reason reason, uint64_t hold_nanos, Errno cause = 0);
  void Report(Reason reason, Errno cause = 0);
  Errno Trim();
  void WarnIfLeaseWasLost();
  void LetGo();
  Errno SealLocked(Reason reason);
  Errno Unpark();

  const int fd_;
  const FileId id_;
  const std::shared_ptr<Directory> directory_;
  const std::string name_;
  const Options options_;
  const bool borrows_descriptor_;
  const Volume volume_;

  // Read without a lock.
  std::atomic<pid_t> owner_pid_;  // Only this process may shorten the file.
  std::atomic<int> users_{1};
  std::atomic<bool> is_final_{false};
  std::atomic<bool> is_parked_{false};
  std::atomic<bool> trim_failed_{false};
  std::atomic<uint64_t> last_append_nanos_{0};
  std::atomic<uint64_t> lease_intact_nanos_{0};

  Mutex mutex_;
  std::mutex fill_mutex_;
  PaddedFile file_;
  Framing framing_;
  Advice advice_;
  Hold hold_;
  Reason reported_ = Reason::kClosed;
  bool is_sealed_ = false;
  bool is_closed_ = false;
  uint64_t flushed_end_;         // end() when the engine last synced.
  uint64_t zeros_end_ = 0;       // Includes the zeros being written.
  uint64_t fill_from_ = kNever;  // Where those begin.
  uint64_t tail_began_nanos_ = 0;
  uint64_t lease_retry_nanos_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_SEGMENT_H_
