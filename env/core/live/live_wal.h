#ifndef PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_
#define PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "env/core/format/framing.h"
#include "env/core/live/padded_file.h"
#include "env/core/live/state.h"
#include "env/core/os/background.h"
#include "env/core/os/children.h"
#include "env/core/policy/policy.h"
#include "env/core/policy/volume.h"
#include "env/core/report/directory.h"
#include "prewal/options.h"

namespace prewal::core {

// Tests set it. A broken invariant then ends the process.
inline std::atomic<bool> checks_invariants{false};

// One WAL that is being written. It turns the calls of its engine and of the
// background into the events of state.h, and carries out the actions.
// Thread-safe, and a signal handler may enter it again.
//
// Locks are taken in this order: mutex_, fill_mutex_, the policy's,
// table_mutex.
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

  // `fd` is the only descriptor of the file at `path`, and stands at its end.
  LiveWal(int fd, const struct stat& status, const std::string& path,
          Config config);

  const Config& config() const { return config_; }
  const Descriptors& descriptors() const { return descriptors_; }
  const std::string& name() const { return name_; }
  Directory& directory() const { return *directory_; }
  const Volume& volume() const { return volume_; }
  uint64_t end() const { return file_.end(); }

  // Whether the file can never have a tail again, and so needs no hiding.
  bool is_final() const { return is_final_; }

  // Says why a database that has not written yet is not pre-sized.
  void ReportFirstDecision();

  // Drops what it wrote from `*data`. Seals older WALs before the first byte.
  [[nodiscard]] Errno Append(std::string_view* data);

  // Also returns what a private sync met since the last.
  [[nodiscard]] Errno Sync(SyncKind kind);

  [[nodiscard]] Errno Reserve(uint64_t offset, uint64_t bytes);
  [[nodiscard]] Errno Truncate(uint64_t size_bytes);
  [[nodiscard]] Errno Read(uint64_t offset, size_t bytes, char* data,
                           size_t* read_bytes);

  // For calls that change neither size nor data. -1 if there is none.
  int OpenDescriptor();

  // How far a reader may go; kNever once the real size is right for good.
  uint64_t ReadableBytes() const;

  // Makes the file a stock one, durably and for good. `reason` is a lasting
  // one, and is reported unless it is kClosed. May be repeated after an error.
  [[nodiscard]] Errno Seal(Reason reason, Errno cause = 0);

  // Seals. If Reserve was used, then truncates to `size_bytes`, as the engine's
  // own file would. Only Read works afterwards.
  [[nodiscard]] Errno Close(uint64_t size_bytes = kNever);

  // Readers share the descriptor, which is closed when the last user leaves.
  // AddUser requires that Close has not begun.
  void AddUser() { ++users_; }
  Errno RemoveUser();

  void PrepareForFork();
  void SealInChild() PREWAL_UNCHECKED_LOCKING;

  dev_t device() const override { return descriptors_.id().first; }
  bool NeedsWork() override;
  void Work() override;

 private:
  Errno AppendPlainly(std::string_view* data);
  Errno AppendUnderLock(std::string_view* data);
  Errno WritePiece(std::string_view* data) PREWAL_REQUIRES(mutex_);
  Errno MakeRoom(uint64_t append_bytes) PREWAL_REQUIRES(mutex_);
  Errno ReopenInChild();
  Errno Finish(Errno error);

  // In live_wal_events.cc: where events come from, and what actions do.
  Errno Apply(const Event& event) PREWAL_REQUIRES(mutex_);
  void CheckInvariants() PREWAL_REQUIRES(mutex_);
  Reason LastingObjection() const;
  void Reconsider(uint64_t append_bytes, bool continues_fragment)
      PREWAL_REQUIRES(mutex_);
  void NoticeBypass() PREWAL_REQUIRES(mutex_);
  void RequestFillIfLow(const Advice& advice) PREWAL_REQUIRES(mutex_);
  Reason DueTrim();
  Errno BeginTail(uint64_t append_bytes) PREWAL_REQUIRES(mutex_);
  Objection Lease() PREWAL_REQUIRES(mutex_);
  Errno Fill(const Presized& fill) PREWAL_REQUIRES(mutex_);
  Objection Grow(uint64_t size_bytes) PREWAL_REQUIRES(fill_mutex_);
  Errno Trim() PREWAL_REQUIRES(mutex_);
  void WarnOfLostWrite();
  void ReleaseTail() PREWAL_REQUIRES(mutex_);

  const Config config_;
  const std::string name_;
  const std::shared_ptr<Directory> directory_;
  const std::shared_ptr<Policy> policy_;
  const Volume volume_;
  Descriptors descriptors_;

  // Held across appends to a tail, trims and private syncs, but not across the
  // engine's syncs, reads or fills.
  Mutex mutex_;
  State state_ PREWAL_GUARDED_BY(mutex_);
  uint64_t flushed_end_
      PREWAL_GUARDED_BY(mutex_);  // At the engine's last sync.
  uint64_t waited_nanos_ PREWAL_GUARDED_BY(mutex_) = 0;  // For fills, since.
  Children children_ PREWAL_GUARDED_BY(mutex_);
  PaddedFile file_;  // Under mutex_, except where its header says otherwise.

  // Held across a fill, so that whoever holds mutex_ can wait for one.
  Mutex fill_mutex_;

  // Whoever sets it owns framing_. No engine's appends overlap.
  std::atomic<bool> is_appending_{false};
  Framing framing_;

  // What state_ means for those who take no lock.
  std::atomic<bool> is_final_{false};
  std::atomic<bool> appends_need_lock_{true};

  std::atomic<pid_t> owner_pid_;  // Only this process may shorten the file.
  std::atomic<int> users_{1};
  std::atomic<uint64_t> trim_due_nanos_{0};
  std::atomic<uint64_t> lease_intact_nanos_{0};
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_LIVE_WAL_H_
