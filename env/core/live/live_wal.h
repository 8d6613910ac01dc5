#ifndef PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_
#define PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "env/core/format/framing.h"
#include "env/core/live/descriptor.h"
#include "env/core/live/new_wal.h"
#include "env/core/live/spare.h"
#include "env/core/os/background.h"
#include "env/core/policy/policy.h"
#include "env/core/policy/space.h"
#include "env/core/policy/visits.h"
#include "env/core/policy/volume.h"
#include "env/core/report/directory.h"
#include "prewal/options.h"

namespace prewal::core {

// Tests set it. A broken invariant then ends the process.
inline std::atomic<bool> checks_invariants{false};

// What a WAL leaves to the next.
struct Handover {
  uint64_t wal_bytes = 0;  // 0 unless it was filled quickly and undisturbed.
  std::shared_ptr<Spare> spare;
};

// What follows a database from one WAL to the next.
struct History {
  explicit History(uint64_t max_flush_bytes) : policy(max_flush_bytes) {}

  Policy policy;
  Visits visits;
  std::atomic<int64_t> proven_uid{-1};  // Who has shown that a move works.

  // False once the engine has shown that a new WAL does not describe the last.
  std::atomic<bool> may_record_sizes{true};

  // From the end of one WAL until the first record of the next.
  std::optional<Handover> handover PREWAL_GUARDED_BY(table_mutex);
};

// Why a WAL should have no tail.
struct Objection {
  Reason reason = Reason::kNone;
  Errno cause = 0;
};

// One WAL that is being written: it decides when its PaddedFile changes shape.
// One rule covers readers. A byte that another program may have seen never
// changes, and its file never shrinks. So a padded WAL that has been opened is
// left to its reader: appends skip the tail, and the WAL moves to a fresh copy.
//
// Thread-safe, and a signal handler may enter it again. Locks are taken in this
// order: mutex_, the fill's, the policy's, table_mutex. The spare's comes
// before table_mutex, and with none of the others.
class LiveWal final : public Watched,
                      public std::enable_shared_from_this<LiveWal> {
 public:
  struct Config {
    Options options;
    LogSink sink{};
    bool allow_fallocate = true;
    // The descriptor is the engine's, which also truncates and closes it.
    bool borrows_descriptor = false;
    bool may_be_a_copy = false;  // See Directory::Open.
    // Then only the engine's own calls use it. On another thread it could wait
    // for a lock of the host's, and at exit what it uses may be gone.
    bool sink_runs_host_code = false;
  };

  // `fd` is open on `id`, came with `new_wal`, and stands at the log's end.
  LiveWal(int fd, const FileId& id, NewWal new_wal, const std::string& path,
          Config config);

  const Config& config() const { return config_; }
  const Descriptor& descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  Directory& directory() const { return *directory_; }
  const Volume& volume() const { return volume_; }
  uint64_t end() const { return file_.end(); }

  // Whether the file can never have a tail again, and so needs no hiding.
  bool is_final() const { return is_final_; }

  // False in a child until it writes, and from then on in its parent.
  bool is_owner() const { return shared_->turn == turn_; }

  // Whether this process has written it, or may have to remove its padding.
  bool concerns_process() const { return turn_ != kNever || !file_.is_plain(); }

  // Says why a database that has not written yet is not pre-sized.
  void ReportFirstDecision();

  // Drops what it wrote from `*data`. Seals older WALs before the first byte.
  [[nodiscard]] Errno Append(std::string_view* data);

  // Also returns what a private sync met since the last.
  [[nodiscard]] Errno Sync(SyncKind kind);

  [[nodiscard]] Errno Reserve(uint64_t offset, uint64_t bytes);
  [[nodiscard]] Errno Truncate(uint64_t size_bytes);

  // Reads the log as its engine wrote it, whatever the file's shape.
  [[nodiscard]] Errno Read(uint64_t offset, size_t bytes, char* data,
                           size_t* read_bytes);

  // How far Read goes; kNever once the real size is right for good.
  uint64_t ReadableBytes();

  // The same, for an engine that may remember it as the size of the file.
  [[nodiscard]] Errno TellSize(uint64_t* size_bytes);

  // For a reader in this process that needs a descriptor: opens an unnamed copy
  // that gets each append. Leaves `*file` closed if the WAL itself will do,
  // which the caller must then open.
  void OpenMirror(int flags, ScopedFd* file);

  // Whether appends must come through this class even once it is sealed: they
  // feed readers, or another process has the WAL and may move it.
  bool MustSeeAppends();

  // Makes the file a stock one, durably and for good. `reason` is a lasting
  // one, and is reported unless it is kClosed. May be repeated after an error.
  // With kClosed, a WAL that another process has is left to it.
  [[nodiscard]] Errno Seal(Reason reason, Errno cause = 0);

  // Seals it for a newer WAL of this process, whichever process has it. Where
  // that is safe, the background does so. It is not if the newer one
  // `is_forwarded`, since its records go unseen.
  [[nodiscard]] Errno SealForSuccessor(bool is_forwarded = false);

  // A newer WAL is about to be created.
  void NoteSuccessor() { has_successor_ = true; }

  // Whether that one may rely on volume().
  bool HasFreshVolume() const;

  // Whether the commits are of a size that has been found not to gain.
  bool ExpectsPlainSuccessor() const;

  // Seals. If Reserve was used, then truncates to `size_bytes`, as the engine's
  // own file would. Only Read works afterwards.
  [[nodiscard]] Errno Close(uint64_t size_bytes = kNever)
      PREWAL_UNCHECKED_LOCKING;

  // Readers share the descriptor, which is closed when the last user leaves.
  // AddUser requires that Close has not begun.
  void AddUser() { ++users_; }
  Errno RemoveUser();

  void ResetInChild() PREWAL_UNCHECKED_LOCKING;

  dev_t device() const override { return descriptor_.id().first; }
  bool NeedsWork() override;
  void Work() override;

 private:
  // The append that is under way.
  struct Appender {
    std::string_view data;
    uint64_t from;
  };

  // A Handover, once its spare is at rest.
  struct Inheritance {
    uint64_t wal_bytes = 0;
    std::optional<ReadySpare> spare;
  };

  // The empty file that a spare has replaced. An open may be under way on it.
  struct Replaced {
    UnnamedFile file;
    std::unique_ptr<OpenWatch> watch;
    uint64_t nanos;
  };

  // In live_wal.cc: the engine's calls.
  Errno AppendPlainly(std::string_view* data);
  Errno AppendAgain(std::string_view* data);
  Errno AppendUnderLock(std::string_view* data);
  Errno WritePiece(std::string_view* data) PREWAL_REQUIRES(mutex_);
  Errno MakeRoom(uint64_t append_bytes) PREWAL_REQUIRES(mutex_);
  Errno SealAsOwner(const Objection& why);
  Errno CloseAsOwner(uint64_t size_bytes);
  Errno Finish(Errno error);

  // In live_wal_padding.cc: when a tail begins, grows and ends.
  Errno Object(const Objection& why) PREWAL_REQUIRES(mutex_);
  void Publish() PREWAL_REQUIRES(mutex_);
  Objection ShownObjection() const PREWAL_REQUIRES(mutex_);
  void CheckInvariants() PREWAL_REQUIRES(mutex_);
  Reason LastingObjection() const;
  void Reconsider(uint64_t append_bytes, bool continues_fragment)
      PREWAL_REQUIRES(mutex_);
  void NoticeBypass() PREWAL_REQUIRES(mutex_);
  void BeginTail(uint64_t append_bytes) PREWAL_REQUIRES(mutex_);
  Objection PrepareForTail(uint64_t size_bytes) PREWAL_REQUIRES(mutex_);
  Reason ClaimRoom(int fd, uint64_t size_bytes) PREWAL_REQUIRES(mutex_);
  bool WantsFill(const Advice& advice) const PREWAL_REQUIRES(mutex_);
  void RequestFillIfLow(const Advice& advice) PREWAL_REQUIRES(mutex_);
  void Fill() PREWAL_REQUIRES(mutex_);
  Objection Grow(uint64_t size_bytes) PREWAL_REQUIRES(mutex_);
  Errno Trim() PREWAL_REQUIRES(mutex_);
  Reason LookAtDirectory();
  void TendTail() PREWAL_REQUIRES(mutex_);
  void WarnOfLostWrite();

  // In live_wal_readers.cc: noticing readers, and leaving them the file.
  bool NoticeReaders() PREWAL_REQUIRES(mutex_);
  void NoticeLateReader(uint64_t now_nanos) PREWAL_REQUIRES(mutex_);
  void NoticeReadersJustNow() PREWAL_REQUIRES(mutex_);
  Objection PrepareForReaders() PREWAL_REQUIRES(mutex_);
  Errno Skip(std::string_view* data) PREWAL_REQUIRES(mutex_);
  void NoticeDoubt(uint64_t written_from) PREWAL_REQUIRES(mutex_);
  void ResolveDoubt() PREWAL_REQUIRES(mutex_);
  void Feed(int fd, std::string_view last_bytes = {}) PREWAL_REQUIRES(mutex_);
  void LeaveToReaders(FedFile file, int fd) PREWAL_REQUIRES(mutex_);
  void DropUnreadFiles();

  // In live_wal_move.cc: replacing the file by a fresh copy.
  std::string PathOf(int fd) const;
  bool IsMoveDue() PREWAL_REQUIRES(mutex_);
  void ReserveIfDense(const FreshCopy& copy) const;
  Errno CopyUnlocked(bool is_for_move, FreshCopy* copy);
  void MoveInBackground();
  Errno Move() PREWAL_REQUIRES(mutex_);
  void EndMove(Errno error) PREWAL_REQUIRES(mutex_);
  Errno SwitchTo(FreshCopy* copy) PREWAL_REQUIRES(mutex_);
  void NoteRenamed() PREWAL_REQUIRES(mutex_);
  void NoteNewId() PREWAL_REQUIRES(mutex_);
  Errno SyncName(int directory_fd) PREWAL_REQUIRES(mutex_);
  Errno SyncNameIfNeeded() PREWAL_REQUIRES(mutex_);

  // In live_wal_succession.cc: the spare, and giving way to the next WAL.
  void TendSpare(const SyncRecord& sync, const Advice& advice)
      PREWAL_REQUIRES(mutex_);
  bool IsSteady(uint64_t now_nanos) const PREWAL_REQUIRES(mutex_);
  bool WantsSpare(const Advice& advice) const PREWAL_REQUIRES(mutex_);
  void HandOver();
  std::optional<Handover> TakeHandover();
  void EndSpares(bool was_last);
  Errno BeginLog(std::string_view first_bytes, Inheritance* inheritance);
  void Inherit(const Inheritance& inheritance) PREWAL_REQUIRES(mutex_);
  bool BeginInSpare(const ReadySpare& spare) PREWAL_REQUIRES(mutex_);
  Errno SwitchToSpare(const ReadySpare& spare) PREWAL_REQUIRES(mutex_);
  bool MayKeepTailOnDisk() const;
  bool LeaveTrimToBackground();

  // In live_wal_forks.cc: passing the WAL between processes.
  Errno TakeOver() PREWAL_REQUIRES(mutex_);
  Errno FollowMove() PREWAL_REQUIRES(mutex_);
  void ShareEnd() PREWAL_REQUIRES(mutex_);

  const Config config_;
  const std::string name_;
  const std::shared_ptr<Directory> directory_;
  const std::shared_ptr<History> history_;
  const Volume volume_;
  Descriptor descriptor_;

  const SharedState::Pointer shared_;
  Mutex& mutex_;      // The shared state's.
  PaddedFile& file_;  // Likewise.
  std::atomic<uint64_t> turn_;
  pid_t pid_;  // Differs from getpid() in a child that ran no fork handler.

  // Its reason is kNone exactly while the file has a tail that is wanted.
  Objection objection_ PREWAL_GUARDED_BY(mutex_) = {Reason::kEmpty};
  uint64_t retry_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;  // No tail before then.
  std::atomic<bool> is_closing_{false};
  std::atomic<bool> is_closed_{false};
  SpaceClaim space_ PREWAL_GUARDED_BY(mutex_);

  // The zeros reach this far, and those from fill_from_ on are being written.
  uint64_t zeros_end_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t fill_from_ PREWAL_GUARDED_BY(mutex_) = kNever;

  // If the WAL began in a spare: its size then, and how far the zeros reach
  // that are not cached.
  uint64_t born_size_bytes_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t spare_end_ PREWAL_GUARDED_BY(mutex_) = 0;

  std::optional<Replaced> replaced_ PREWAL_GUARDED_BY(mutex_);

  // Null if the next WAL is to have none. It changes under table_mutex too.
  std::shared_ptr<Spare> spare_ PREWAL_GUARDED_BY(mutex_);
  uint64_t first_sync_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t last_sync_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  bool was_quiet_ PREWAL_GUARDED_BY(mutex_) = false;  // Between those two.
  bool has_handed_over_ PREWAL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> has_forerunner_{false};

  // An append withdraws these: the engine may create a WAL ahead of its time.
  std::atomic<bool> has_successor_{false};
  std::atomic<bool> is_retired_{false};  // The background is to seal it.

  // The end at the engine's last sync, and the time since spent waiting for
  // zeros.
  uint64_t flushed_end_ PREWAL_GUARDED_BY(mutex_);
  uint64_t waited_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;

  // Whether another program may hold the file, and a time at which none did.
  bool was_opened_ PREWAL_GUARDED_BY(mutex_) = false;
  uint64_t unopened_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;

  // When a reader in this process was last sent to the file itself, or 0. It
  // will get a mirror next time, so its open is no visit.
  uint64_t own_open_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;

  // Whether the tail is a reader's, who has opened it or is about to.
  bool must_skip_ PREWAL_GUARDED_BY(mutex_) = false;
  uint64_t skipped_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;

  // Whether a plain file that was opened is to move, so that it can be padded.
  bool wants_move_ PREWAL_GUARDED_BY(mutex_) = false;
  uint64_t move_retry_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  Errno move_error_ PREWAL_GUARDED_BY(mutex_) = 0;  // Of the last try.
  uint64_t former_size_bytes_ PREWAL_GUARDED_BY(mutex_) = 0;
  FedFiles fed_files_ PREWAL_GUARDED_BY(mutex_);
  Errno feed_error_ PREWAL_GUARDED_BY(mutex_) = 0;

  std::unique_ptr<OpenWatch> wal_watch_ PREWAL_GUARDED_BY(mutex_);
  OpenWatch current_watch_ PREWAL_GUARDED_BY(mutex_);  // Secondaries read it.
  OpenWatch directory_watch_;                          // Work's alone.
  std::atomic<uint64_t> listed_nanos_{0};  // When that last saw an open.

  // Whether the file, if it has a tail, ends with a whole record.
  bool is_between_records_ PREWAL_GUARDED_BY(mutex_) = true;

  // Whoever sets it owns the next three. No engine's appends overlap.
  std::atomic<bool> is_appending_{false};
  std::atomic<pthread_t> appending_thread_{};  // Set once appender_ is.
  Appender appender_{};
  Framing framing_;

  // What the above means for those who take no lock.
  std::atomic<bool> is_final_{false};
  std::atomic<bool> appends_need_lock_{true};
  std::atomic<bool> has_chores_{false};
  std::atomic<bool> owes_reservation_{false};
  std::atomic<uint64_t> idle_nanos_{0};  // When a tail is due for its trim.

  std::atomic<int> users_{1};
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_
