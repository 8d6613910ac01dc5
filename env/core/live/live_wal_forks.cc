// How a live WAL passes between a parent and its children. A fork leaves the
// file alone. Whichever process writes next takes the WAL over, and the others
// keep their hands off it from then on.

#include <fcntl.h>
#include <unistd.h>

#include "env/core/live/live_wal.h"
#include "env/core/os/names.h"
#include "env/core/report/metrics_file.h"

namespace prewal::core {

void LiveWal::ResetInChild() {
  turn_ = kNever;
  pid_ = getpid();
  is_appending_ = false;
  appending_thread_ = pthread_t{};
  has_chores_ = false;
  has_successor_ = is_retired_ = false;
  if (spare_) spare_->ResetInChild();
  history_->policy.ResetInChild();
  if (!config_.borrows_descriptor) directory_->ForgetSinkInChild();
}

Errno LiveWal::TakeOver() {
  if (is_owner()) return 0;
  {
    const MutexLock wait_for_fill(&shared_->fill_mutex);
    if (Errno error = FollowMove()) return error;
    const CheckedFd fd = descriptor_.Check();
    if (fd.get() < 0) return EBADF;
    if (Errno error = file_.Recover(fd.get())) return error;
    // Bytes that bypassed us lie before the offset.
    file_.CountBypasses(fd.get());
    lseek(fd.get(), static_cast<off_t>(file_.file_end()), SEEK_SET);
    turn_ = ++shared_->turn;
  }
  // The last owner's watch was its own, so anyone may have opened the file.
  was_opened_ = config_.options.guard_readers;
  unopened_nanos_ = 0;
  must_skip_ = was_opened_ && file_.has_tail();
  wants_move_ = false;
  fill_from_ = kNever;
  zeros_end_ = spare_end_ = 0;
  has_chores_ = false;
  is_final_ = false;
  directory_->Publish();
  MetricsFile::Keep(config_.options.metrics_file, directory_);
  if (!file_.is_plain() && Background::Get().Start() == 0) {
    Background::Get().Watch(shared_from_this());
  }
  // If another process has written since this one's engine did, the records no
  // longer lie where the format wants them.
  if (shared_->is_sealed || end() != framing_.offset()) {
    return Object({Reason::kSealed});
  }
  if (IsLasting(objection_.reason)) return Object(objection_);
  return Object(objection_.reason != Reason::kNone && file_.is_plain()
                    ? objection_
                    : Objection{Reason::kForked});
}

// Points the engine's descriptor at the file that has the WAL's name by now.
Errno LiveWal::FollowMove() {
  const FileId old_id = descriptor_.id();
  if (old_id == shared_->id && shared_->next_id == FileId()) return 0;
  const CheckedFd old = descriptor_.Check();
  if (old.get() < 0) return EBADF;
  const std::string path = PathOf(old.get());
  // The owner may have died in the middle of a move. For an empty log the new
  // file may be a spare, so its shape is left to Recover.
  if (IsNameOf(path, shared_->next_id)) {
    if (end() > 0) file_.Moved();
    NoteRenamed();
  }
  shared_->next_id = {};
  if (old_id == shared_->id) return 0;

  ScopedFd fresh;
  if (Errno error = fresh.Open(path, O_RDWR)) return error;
  if (!IsOpenOn(fresh.get(), shared_->id)) return ENOENT;
  lseek(fresh.get(), static_cast<off_t>(file_.file_end()), SEEK_SET);
  fed_files_.AdoptDescriptor(old.get(), old_id);
  shared_->has_separate_offsets = true;
  const Errno error = descriptor_.Replace(fresh.get(), shared_->id);
  descriptor_.ForgetFormer(old_id);
  return error;
}

// From now on any process may write past us. On stock they would share one
// offset, and so would never overwrite each other.
void LiveWal::ShareEnd() {
  shared_->is_sealed = true;
  if (shared_->has_separate_offsets && file_.is_plain()) {
    fcntl(descriptor_.Check().get(), F_SETFL, O_APPEND);
  }
}

}  // namespace prewal::core
