#ifndef PREWAL_ENV_CORE_LIVE_READER_WATCH_H_
#define PREWAL_ENV_CORE_LIVE_READER_WATCH_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "env/core/live/unnamed_file.h"
#include "env/core/os/open_watch.h"

namespace prewal::core {

// Knows whether another program may hold a live WAL's file. Not thread-safe.
class ReaderWatch {
 public:
  // What has happened since the last look.
  struct News {
    bool is_visit = false;            // Someone has opened the WAL or CURRENT.
    bool was_current_opened = false;  // CURRENT, which a secondary opens first.

    // The empty file that a spare has replaced, once it is no longer watched.
    UnnamedFile replaced;
    bool was_replaced_opened = false;
  };

  // Unless `watch` has been active since before the file had its name, the file
  // counts as opened.
  explicit ReaderWatch(std::unique_ptr<OpenWatch> watch)
      : wal_(std::move(watch)) {}

  // Takes one system call if there is no news.
  News Look(uint64_t now_nanos);

  // As of the last look. An open counts until the WAL has another file.
  bool was_opened() const { return was_opened_; }

  // A time at which nobody had opened the file.
  uint64_t unopened_nanos() const { return unopened_nanos_; }

  // Starts the watches that are not active.
  [[nodiscard]] Errno Start(const std::string& wal_path);
  void Stop();

  void AssumeOpened();

  // A reader in this process is about to open the file itself. It will get a
  // mirror next time, so its open is no visit.
  void ExpectOwnOpen(uint64_t now_nanos) { own_open_nanos_ = now_nanos; }

  // The WAL has moved to the file of `watch`.
  void FollowMove(std::unique_ptr<OpenWatch> watch);

  // The same for a spare. An open may be under way on the empty file, so that
  // is watched a little longer.
  void FollowSpare(std::unique_ptr<OpenWatch> watch, UnnamedFile replaced,
                   uint64_t now_nanos);
  bool watches_replaced() const { return replaced_watch_ != nullptr; }

 private:
  std::unique_ptr<OpenWatch> wal_;
  OpenWatch current_;
  bool was_opened_ = false;
  uint64_t unopened_nanos_ = 0;
  uint64_t own_open_nanos_ = 0;  // 0 if none is expected.

  std::unique_ptr<OpenWatch> replaced_watch_;
  UnnamedFile replaced_;
  uint64_t replaced_nanos_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_READER_WATCH_H_
