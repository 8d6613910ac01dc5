#include "tools/guard_post.h"

#include "tools/failure.h"

namespace prewal::tools {
namespace {

constexpr std::chrono::seconds kMaxHold(3);

// Time for a WAL's opener to get in, after which a notice says who it was. The
// database itself is no reader, and then loses no more than this.
constexpr std::chrono::milliseconds kNoticeWait(200);

}  // namespace

Post::Post(std::shared_ptr<Keeper> keeper, const DirectoryOpens* opens,
           const FileNotices* notices, bool marks_wals)
    : keeper_(std::move(keeper)),
      opens_(*opens),
      notices_(*notices),
      marks_wals_(marks_wals) {
  keeper_->Look([&](const Keeper::View& view) {
    Check(opens_.Watch(view.directory_path, true), "guard",
          keeper_->database().path);
    if (notices_.Watch(view.directory_path, true) == 0) {
      notice_key_ = view.notice_key;
    }
  });
  MarkWals();
  // A WAL may have been created before the notices began.
  keeper_->ListAgain();
  keeper_->ShowGuarded();
}

Post::~Post() {
  for (const Waiter& waiter : waiters_) opens_.Allow(waiter.open);
  keeper_->Look([&](const Keeper::View& view) {
    if (view.phase == Keeper::Phase::kEnded) return;
    static_cast<void>(opens_.Watch(view.directory_path, false));
    static_cast<void>(notices_.Watch(view.directory_path, false));
  });
  keeper_->Stop();
}

int Post::wal_opens_fd() const {
  return wal_opens_ && !wal_waiter_since_ ? wal_opens_->fd() : -1;
}

void Post::OnDirectoryOpen(DirectoryOpens::Open open, GuardTime now) {
  std::string directory = LinkTarget("/proc/thread-self/fd/" +
                                     std::to_string(open.directory.get()));
  Pause();
  if (open.may_wait) {
    waiters_.push_back({std::move(open), std::move(directory), now});
  } else {
    readers_.NoteOpen(open.pid, directory, "", now);
    opens_.Allow(open);
  }
}

void Post::OnWalOpen(GuardTime now) {
  wal_waiter_since_ = now;
  Pause();
}

void Post::OnFileOpened(pid_t pid, const std::string& name, GuardTime now) {
  if (Readers::IsInfoLog(name)) return;
  readers_.NoteOpen(pid, keeper_->database().directory, name, now);
  if (!is_pausing_) Pause();
}

void Post::Pause() {
  // Or the keeper's own opens would wait.
  if (!is_pausing_ && wal_opens_) wal_opens_->UnwatchAll();
  is_pausing_ = true;
  keeper_->MakeStock();
}

void Post::Admit(GuardTime now) {
  for (const Waiter& waiter : waiters_) {
    readers_.NoteOpen(waiter.open.pid, waiter.directory, "", now);
    opens_.Allow(waiter.open);
  }
  waiters_.clear();
  if (!wal_waiter_since_) return;
  wal_waiter_since_.reset();
  wal_opens_.reset();
  pause_at_least_until_ = std::chrono::steady_clock::now() + kNoticeWait;
  if (notice_key_.empty()) readers_.NoteOpen(Readers::kUnknown, "", "", now);
}

void Post::MarkWals() {
  if (!marks_wals_) return;
  if (!wal_opens_) wal_opens_.emplace();
  keeper_->Look([&](const Keeper::View& view) {
    if (view.phase == Keeper::Phase::kEnded) return;
    for (const std::string& path : view.wal_paths) wal_opens_->Watch(path);
    marked_listing_ = view.listings;
  });
  if (wal_opens_->fd() < 0) wal_opens_.reset();
}

void Post::Advance(GuardTime now) {
  if (notice_key_.empty() && now >= next_listing_) {
    next_listing_ = now + std::chrono::milliseconds(1500);
    keeper_->ListAgain();
  }
  const auto [is_busy, listings] = keeper_->Look([](const Keeper::View& view) {
    return std::pair(view.is_busy, view.listings);
  });
  if (!is_pausing_) {
    if (listings != marked_listing_) MarkWals();
    return;
  }
  if (is_busy) {
    if (now - wal_waiter_since_.value_or(now) >= kMaxHold ||
        (!waiters_.empty() && now - waiters_.front().since >= kMaxHold)) {
      keeper_->SetProblem(
          "a reader was let into " + keeper_->database().path +
          " before the padding was removed, so a backup may be incomplete; the "
          "writer may be stopped, or its disk hung");
      Admit(now);
    }
    return;
  }
  Admit(now);
  if (readers_.AnyLeft(now) || now < pause_at_least_until_) return;
  // Before the sign goes, so that no lease is ever without a mark.
  MarkWals();
  is_pausing_ = false;
  keeper_->Release();
}

}  // namespace prewal::tools
