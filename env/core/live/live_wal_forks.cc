// How a live WAL passes between a parent and its children. A fork leaves the
// file alone. Whichever process writes next takes the WAL over, and the others
// keep their hands off it from then on.

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "env/core/live/live_wal.h"
#include "env/core/report/metrics_file.h"

namespace prewal::core {

void LiveWal::ResetInChild() {
  turn_ = kNever;
  pid_ = getpid();
  is_appending_ = false;
  appending_thread_ = pthread_t{};
  has_chores_ = false;
  rank_ = Rank::kNewest;
  if (spare_) spare_->ResetInChild();
  history_->policy.ResetInChild();
  if (!config_.borrows_descriptor) directory_->ForgetSinkInChild();
}

Errno LiveWal::TakeOver() {
  if (is_owner()) return 0;
  {
    const MutexLock wait_for_fill(&shared_->fill_mutex);
    if (Errno error = FollowMove()) return error;
    const CheckedFd fd = descriptor().Check();
    if (fd.get() < 0) return EBADF;
    if (Errno error = file_.TakeOver(fd.get())) return error;
    turn_ = ++shared_->turn;
  }
  // The last owner's watch was its own, so anyone may have opened the file.
  if (config_.options.guard_readers) {
    readers_.AssumeOpened();
    if (file_.state() == State::kPadded) file_.LeaveToReader();
  }
  fill_from_ = kNever;
  has_chores_ = false;
  directory_->Publish();
  MetricsFile::Keep(config_.options.metrics_file, directory_);
  if (!file_.is_plain() && Background::Get().Start() == 0) {
    Background::Get().Watch(shared_from_this());
  }
  Objection why = {reason_, cause_};
  if (shared_->has_other_use || end() != framing_.offset()) {
    // Another process has written since this one's engine did, so the records
    // no longer lie where the format wants them.
    why = {Reason::kOtherUse};
  } else if (!IsLasting(reason_) && (!why || !file_.is_plain())) {
    why = {Reason::kEmpty};
  }
  const Errno error = StopPadding(why);
  // This process has said nothing of the WAL yet.
  Report();
  return error;
}

Errno LiveWal::FollowMove() {
  UnnamedFile left_behind;
  const Errno error = name_.FollowMove(&left_behind);
  if (left_behind.id() != FileId()) {
    shared_->has_separate_offsets = true;
    fed_files_.Adopt(std::move(left_behind));
  }
  return error;
}

// From now on any process may write past us. On stock they would share one
// offset, and so would never overwrite each other.
void LiveWal::ShareEnd() {
  shared_->has_other_use = true;
  if (shared_->has_separate_offsets && file_.is_plain()) {
    fcntl(descriptor().Check().get(), F_SETFL, O_APPEND);
  }
}

}  // namespace prewal::core
