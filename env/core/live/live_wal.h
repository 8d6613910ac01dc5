#ifndef PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_
#define PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "env/core/format/framing.h"
#include "env/core/live/history.h"
#include "env/core/live/new_wal.h"
#include "env/core/live/reader_watch.h"
#include "env/core/live/wal_name.h"
#include "env/core/os/background.h"
#include "env/core/policy/space.h"
#include "env/core/policy/volume.h"
#include "env/core/report/directory.h"
#include "prewal/options.h"

namespace prewal::core {

// One WAL that is being written. It decides when its file is padded, and owns
// the reason why it is not. Every other fact has an owner of its own:
//
//   PaddedFile   the file's state, and the log's end
//   WalName      which file has the name
//   ReaderWatch  whether another program may hold that file
//   FedFiles     the files that were left to readers
//   History      what the database's syncs and readers have been like
//
// One rule covers readers. A byte that another program may have seen never
// changes, and its file never shrinks. So a padded WAL that has been opened is
// left to its reader: appends skip the padding, and the WAL moves to a copy.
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
    // As under the preload, the descriptor is the engine's, which also
    // truncates and closes it. The database's own open and close go unseen.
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
  const Descriptor& descriptor() const { return name_.descriptor(); }
  const std::string& path() const { return name_.first_path(); }
  Directory& directory() const { return *directory_; }
  const Volume& volume() const { return volume_; }
  uint64_t end() const { return file_.end(); }

  // Whether the file can never be padded again, and so needs no hiding.
  bool is_sealed() const { return IsLasting(reason_) && file_.is_plain(); }

  // Whether a move, or the feeding of a reader, may be under way.
  bool has_chores() const { return has_chores_; }

  // False in a child until it writes, and from then on in its parent.
  bool is_owner() const { return shared_->turn == turn_; }

  // Whether this process has written it, or may have to remove its padding.
  bool concerns_process() const { return turn_ != kNever || !file_.is_plain(); }

  // Says why a database that has not written yet is not pre-sized.
  void ReportFirstDecision();

  // Drops what it wrote from `*data`. Retires older WALs before the first byte.
  [[nodiscard]] Errno Append(std::string_view* data);

  // Also returns what a private sync met since the last.
  [[nodiscard]] Errno Sync(SyncKind kind);

  [[nodiscard]] Errno Reserve(uint64_t offset, uint64_t bytes);
  [[nodiscard]] Errno Truncate(uint64_t size_bytes);

  // Reads the log as its engine wrote it, whatever the file's state.
  [[nodiscard]] Errno Read(uint64_t offset, size_t bytes, char* data,
                           size_t* read_bytes);

  // How far Read goes; kNever once the real size is right for good.
  uint64_t ReadableBytes();

  // The same, for an engine that may remember it as the size of the file. A WAL
  // with a skip moves first, so that the two agree.
  [[nodiscard]] Errno TellSize(uint64_t* size_bytes);

  // For a reader in this process that needs a descriptor: opens an unnamed copy
  // that gets each append. Leaves `*file` closed if the WAL itself will do,
  // which the caller must then open.
  void OpenMirror(int flags, ScopedFd* file);

  // Whether appends must come through this class even once it is plain for
  // good: they feed readers, or another process has the WAL and may move it.
  bool MustSeeAppends();

  // Makes the file a stock one, durably and for good. `reason` is a lasting
  // one, and is reported unless it is kClosed. May be repeated after an error.
  // With kClosed, a WAL that another process has is left to it.
  [[nodiscard]] Errno Seal(Reason reason, Errno cause = 0);

  // Says that a newer WAL is about to be created, and what that can expect.
  Forecast ExpectSuccessor();

  // Says that its creation has failed.
  void ForgoSuccessor();

  // Seals it for the sake of a newer WAL of this process, whichever process has
  // it. Where that is safe, the background does so. It is not if the newer one
  // `is_forwarded`, since its records go unseen.
  [[nodiscard]] Errno Retire(bool is_forwarded);

  // Makes it plain. If Reserve was used, then truncates to `size_bytes`, as the
  // engine's own file would. Only Read works afterwards.
  [[nodiscard]] Errno Close(uint64_t size_bytes = kNever)
      PREWAL_UNCHECKED_LOCKING;

  // Readers share the descriptor, which is closed when the last user leaves.
  // AddUser requires that Close has not begun.
  void AddUser() { ++users_; }
  Errno RemoveUser();

  void ResetInChild() PREWAL_UNCHECKED_LOCKING;

  dev_t device() const override { return descriptor().id().first; }
  const void* database() const override { return directory_.get(); }
  bool NeedsWork() override;
  void Work() override;

 private:
  using State = PaddedFile::State;

  // Why a WAL should not be padded.
  struct Objection {
    Reason reason = Reason::kNone;
    Errno cause = 0;

    explicit operator bool() const { return reason != Reason::kNone; }
  };

  // An append makes it kNewest again: an engine may create a WAL early.
  enum class Rank {
    kNewest,
    kSuperseded,
    kHandedOver,  // The history has its spare.
    kRetiring,    // The background is to trim it.
  };

  enum class Life { kOpen, kClosing, kClosed };

  // The append that is under way.
  struct Appender {
    std::string_view data;
    uint64_t from;
  };

  // A handover, once its spare is at rest.
  struct Inheritance {
    uint64_t wal_bytes = 0;
    std::optional<ReadySpare> spare;
  };

  bool is_closed() const { return life_ == Life::kClosed; }

  // Whether this process may change the file.
  bool is_writer() const { return is_owner() && !is_closed(); }

  // Below and in live_wal.cc: the engine's calls.
  bool AppendNeedsLock() const;
  Errno AppendPlainly(std::string_view* data);
  Errno AppendAgain(std::string_view* data);
  Errno AppendUnderLock(std::string_view* data);
  Errno WritePiece(std::string_view* data) PREWAL_REQUIRES(mutex_);
  Errno MakeRoom(uint64_t append_bytes) PREWAL_REQUIRES(mutex_);
  void LearnFrom(const SyncRecord& sync) PREWAL_REQUIRES(mutex_);
  Errno SealAsOwner(const Objection& why);
  Errno CloseAsOwner(uint64_t size_bytes);
  Errno Finish(Errno error);

  // In live_wal_padding.cc: when padding begins, grows and ends.
  Errno StopPadding(const Objection& why) PREWAL_REQUIRES(mutex_);
  void SetReason(const Objection& why) PREWAL_REQUIRES(mutex_);
  void Report() PREWAL_REQUIRES(mutex_);
  void CheckInvariants() PREWAL_REQUIRES(mutex_);
  Reason LastingObjection() const;
  bool MayBePadded() const;
  Reason WorkloadObjection(uint64_t append_bytes, bool continues_fragment)
      PREWAL_REQUIRES(mutex_);
  void Reconsider(uint64_t append_bytes, bool continues_fragment)
      PREWAL_REQUIRES(mutex_);
  void NoticeBypass() PREWAL_REQUIRES(mutex_);
  void StartPadding(uint64_t append_bytes) PREWAL_REQUIRES(mutex_);
  bool PrepareForPadding(uint64_t size_bytes) PREWAL_REQUIRES(mutex_);
  Objection FindObstacle(uint64_t size_bytes) PREWAL_REQUIRES(mutex_);
  void NotePadded() PREWAL_REQUIRES(mutex_);
  Objection ClaimRoom(int fd, uint64_t size_bytes) PREWAL_REQUIRES(mutex_);
  Objection Grow(uint64_t size_bytes) PREWAL_REQUIRES(mutex_);
  Errno Trim() PREWAL_REQUIRES(mutex_);
  Errno SyncTrim() PREWAL_REQUIRES(mutex_);
  void WarnOfLostWrite();

  // In live_wal_background.cc: what no commit waits for.
  void UpdateChores() PREWAL_REQUIRES(mutex_);
  bool LookForPause();
  void TendPadding() PREWAL_REQUIRES(mutex_);
  bool WantsFill(const Advice& advice) const PREWAL_REQUIRES(mutex_);
  void RequestFillIfLow(const Advice& advice) PREWAL_REQUIRES(mutex_);
  void Fill() PREWAL_REQUIRES(mutex_);
  void DropUnreadFiles();

  // In live_wal_readers.cc: leaving readers the file that they opened.
  bool NoticeReaders() PREWAL_REQUIRES(mutex_);
  void NoticeReadersJustNow() PREWAL_REQUIRES(mutex_);
  Objection PrepareForReaders() PREWAL_REQUIRES(mutex_);
  Errno Skip(std::string_view* data) PREWAL_REQUIRES(mutex_);
  void NoticeDoubt(uint64_t written_from) PREWAL_REQUIRES(mutex_);
  void Feed(int fd, std::string_view last_bytes = {}) PREWAL_REQUIRES(mutex_);
  void LeaveToReaders(FedFile file, bool is_in_doubt, UnnamedFile held)
      PREWAL_REQUIRES(mutex_);

  // In live_wal_move.cc: replacing the file by a fresh copy.
  bool IsMoveDue() PREWAL_REQUIRES(mutex_);
  Errno CreateCopy(bool is_for_move, FreshCopy* copy) const;
  Errno CopyUnlocked(bool is_for_move, FreshCopy* copy);
  void MoveInBackground();
  Errno Move() PREWAL_REQUIRES(mutex_);
  Errno MoveUnlessJustFailed() PREWAL_REQUIRES(mutex_);
  void EndMove(Errno error) PREWAL_REQUIRES(mutex_);
  Errno SwitchTo(FreshCopy* copy) PREWAL_REQUIRES(mutex_);

  // In live_wal_succession.cc: the spare, and giving way to the next WAL.
  void TendSpare(const SyncRecord& sync, const Advice& advice)
      PREWAL_REQUIRES(mutex_);
  bool IsSteady(const Advice& advice, uint64_t now_nanos) const
      PREWAL_REQUIRES(mutex_);
  void Supersede();
  void HandOver();
  void EndWork(bool was_last);
  Errno BeginLog(std::string_view first_bytes, Inheritance* inheritance);
  void Inherit(const Inheritance& inheritance) PREWAL_REQUIRES(mutex_);
  bool BeginInSpare(const ReadySpare& spare) PREWAL_REQUIRES(mutex_);
  Errno SwitchToSpare(const ReadySpare& spare) PREWAL_REQUIRES(mutex_);
  bool MayKeepPaddingOnDisk() const;
  bool LeaveTrimToBackground();

  // In live_wal_forks.cc: passing the WAL between processes.
  Errno TakeOver() PREWAL_REQUIRES(mutex_);
  Errno FollowMove() PREWAL_REQUIRES(mutex_);
  void ShareEnd() PREWAL_REQUIRES(mutex_);

  const Config config_;
  const std::shared_ptr<Directory> directory_;
  const std::shared_ptr<History> history_;
  const Volume volume_;

  const SharedState::Pointer shared_;
  Mutex& mutex_;      // The shared state's.
  PaddedFile& file_;  // Likewise.
  WalName name_;
  ReaderWatch readers_ PREWAL_GUARDED_BY(mutex_);
  FedFiles fed_files_ PREWAL_GUARDED_BY(mutex_);
  SpaceClaim space_ PREWAL_GUARDED_BY(mutex_);

  std::atomic<uint64_t> turn_{kNever};
  pid_t pid_;  // Differs from getpid() in a child that ran no fork handler.
  std::atomic<Life> life_{Life::kOpen};
  std::atomic<int> users_{1};

  // Why it is not padded: kNone exactly while it has padding that is wanted.
  // A lasting reason stays, and any other holds until retry_nanos_ at least.
  std::atomic<Reason> reason_{Reason::kEmpty};  // Changes under mutex_.
  Errno cause_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t retry_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;

  // Whoever sets it owns the next three. No engine's appends overlap.
  std::atomic<bool> is_appending_{false};
  std::atomic<pthread_t> appending_thread_{};  // Set once appender_ is.
  Appender appender_{};
  Framing framing_;

  // Whether the file, if it is padded, ends with a whole record.
  bool is_between_records_ PREWAL_GUARDED_BY(mutex_) = true;

  uint64_t usual_check_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;  // For readers.

  // The end at the engine's last sync, and the time since spent waiting for
  // zeros.
  std::atomic<uint64_t> last_sync_end_;
  uint64_t waited_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;

  // The background's work.
  std::atomic<bool> has_chores_{false};  // See UpdateChores.
  std::atomic<bool> owes_reservation_{false};
  std::atomic<uint64_t> trim_at_nanos_{0};  // When padding is due for its trim.
  uint64_t fill_from_ PREWAL_GUARDED_BY(mutex_) = kNever;  // If one is running.
  OpenWatch directory_watch_;
  std::atomic<uint64_t> directory_opened_at_nanos_{0};
  Errno feed_error_ PREWAL_GUARDED_BY(mutex_) = 0;

  // Moves. A plain file that was opened must move before it can be padded.
  bool wants_move_ PREWAL_GUARDED_BY(mutex_) = false;
  uint64_t skipped_at_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  uint64_t move_retry_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  Errno move_error_ PREWAL_GUARDED_BY(mutex_) = 0;  // Of the last try.
  uint64_t former_size_bytes_ PREWAL_GUARDED_BY(mutex_) = 0;

  // Succession. The spare is null if the next WAL is to have none, and changes
  // under table_mutex too.
  std::shared_ptr<Spare> spare_ PREWAL_GUARDED_BY(mutex_);
  uint64_t first_sync_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;
  std::atomic<Rank> rank_{Rank::kNewest};
  std::atomic<bool> has_forerunner_{false};
};

// An unsynced append takes two microseconds, and each call in it adds about 1%.
// So all that it runs is inline, down to the system call.
inline Errno LiveWal::Append(std::string_view* data) {
  if (data->empty()) return 0;
  if (is_appending_.exchange(true)) return AppendAgain(data);
  appender_ = {*data, end()};
  appending_thread_.store(pthread_self(), std::memory_order_release);
  const bool needs_lock = AppendNeedsLock();
  const Errno error = needs_lock ? AppendUnderLock(data) : AppendPlainly(data);
  appending_thread_.store({}, std::memory_order_release);
  is_appending_.store(false, std::memory_order_release);
  return needs_lock ? Finish(error) : error;
}

inline bool LiveWal::AppendNeedsLock() const {
  if (file_.state() != State::kPlain || has_chores_ || !is_writer() ||
      end() == 0) {
    return true;
  }
  // In `auto`, nothing but a sync can make padding worth having.
  return (config_.options.mode != Mode::kAuto || last_sync_end_ >= end() ||
          framing_.content() != Framing::Content::kLog) &&
         !IsLasting(reason_);
}

inline Errno LiveWal::AppendPlainly(std::string_view* data) {
  framing_.Add(*data);
  const Errno error = file_.Write(descriptor().number(), kNever, data);
  if (error != 0) static_cast<void>(Seal(Reason::kIoError, error));
  // A reader may have got its mirror meanwhile.
  if (has_chores_ && !Mutex::IsAnyHeldByThisThread()) {
    const MutexLock lock(&mutex_);
    Feed(descriptor().number());
  }
  return error;
}

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_
