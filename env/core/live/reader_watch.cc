#include "env/core/live/reader_watch.h"

#include "env/core/format/log_format.h"
#include "env/core/os/paths.h"
#include "env/core/policy/policy.h"
#include "env/core/policy/visits.h"

namespace prewal::core {

ReaderWatch::News ReaderWatch::Look(uint64_t now_nanos) {
  OpenWatch::Collect();
  const bool is_opened = wal_->TakeOpen();
  was_opened_ = was_opened_ || is_opened || !wal_->is_active();
  if (!was_opened_) unopened_nanos_ = now_nanos;
  // The event of our own open may come late, or as several.
  const bool is_own = is_opened && own_open_nanos_ != 0;
  if (is_own && now_nanos >= own_open_nanos_ + kLeftAloneNanos) {
    own_open_nanos_ = 0;
  }
  News news;
  news.was_current_opened = current_.TakeOpen();
  news.is_visit = news.was_current_opened || (is_opened && !is_own);

  if (!watches_replaced()) return news;
  news.was_replaced_opened =
      replaced_watch_->TakeOpen() || !replaced_watch_->is_active();
  if (news.was_replaced_opened || now_nanos >= replaced_nanos_ + kIdleNanos) {
    news.replaced = std::move(replaced_);
    replaced_watch_.reset();
  }
  return news;
}

Errno ReaderWatch::Start(const std::string& wal_path) {
  // A watch that starts only now shows that a copy could have one too.
  if (Errno error = wal_->is_active() ? 0 : wal_->Start(wal_path)) return error;
  // A directory of WALs alone has no CURRENT.
  if (!current_.is_active()) {
    static_cast<void>(current_.Start(ParentOf(wal_path) + kCurrentFileName,
                                     OpenWatch::Kind::kOfOthers));
  }
  return 0;
}

void ReaderWatch::Stop() {
  wal_->Stop();
  current_.Stop();
  replaced_watch_.reset();
  replaced_ = {};
}

void ReaderWatch::AssumeOpened() {
  was_opened_ = true;
  unopened_nanos_ = 0;
}

void ReaderWatch::FollowMove(std::unique_ptr<OpenWatch> watch) {
  wal_ = std::move(watch);
  was_opened_ = false;
  unopened_nanos_ = own_open_nanos_ = 0;
}

void ReaderWatch::FollowSpare(std::unique_ptr<OpenWatch> watch,
                              UnnamedFile replaced, uint64_t now_nanos) {
  replaced_watch_ = std::exchange(wal_, std::move(watch));
  replaced_ = std::move(replaced);
  replaced_nanos_ = now_nanos;
}

}  // namespace prewal::core
