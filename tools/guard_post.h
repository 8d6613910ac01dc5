#ifndef PREWAL_TOOLS_GUARD_POST_H_
#define PREWAL_TOOLS_GUARD_POST_H_

#include <memory>
#include <optional>
#include <vector>

#include "tools/fanotify.h"
#include "tools/guard_keeper.h"
#include "tools/guard_readers.h"

namespace prewal::tools {

// The gate's state for one WAL directory: who waits, who reads, and whether the
// WALs are being kept stock. Only the gate's thread uses it.
//
// While they are not, the newest WALs are marked too, which catches a reader
// that is given a WAL's own path or comes back after a long silence.
class Post {
 public:
  // Marks the directory of `keeper`, which is ready. Throws Failure.
  Post(std::shared_ptr<Keeper> keeper, const DirectoryOpens* opens,
       const FileNotices* notices, bool marks_wals);
  Post(const Post&) = delete;
  ~Post();  // Lets everyone through.

  const std::shared_ptr<Keeper>& keeper() const { return keeper_; }
  const std::string& notice_key() const { return notice_key_; }
  bool is_pausing() const { return is_pausing_; }
  bool marks_wals() const { return marks_wals_; }

  // Readable when someone opens a WAL. Negative if there is nothing to poll.
  int wal_opens_fd() const;

  void OnDirectoryOpen(DirectoryOpens::Open open, GuardTime now);
  void OnWalOpen(GuardTime now);
  void OnFileOpened(pid_t pid, const std::string& name, GuardTime now);
  void ForgetReader(pid_t pid) { readers_.Forget(pid); }

  // Lets in who may go in, and ends the pause when the readers are done.
  void Advance(GuardTime now);

 private:
  struct Waiter {
    DirectoryOpens::Open open;
    std::string directory;
    GuardTime since;
  };

  void Pause();
  void Admit(GuardTime now);
  void MarkWals();

  const std::shared_ptr<Keeper> keeper_;
  const DirectoryOpens& opens_;
  const FileNotices& notices_;
  const bool marks_wals_;
  std::string notice_key_;  // Empty if the file system gives no notices.

  bool is_pausing_ = false;
  Readers readers_;
  std::vector<Waiter> waiters_;  // Oldest first.
  std::optional<FileOpens> wal_opens_;
  std::optional<GuardTime> wal_waiter_since_;
  GuardTime pause_at_least_until_;
  GuardTime next_listing_;
  uint64_t marked_listing_ = 0;
};

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_GUARD_POST_H_
