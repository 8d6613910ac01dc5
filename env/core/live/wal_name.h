#ifndef PREWAL_ENV_CORE_LIVE_WAL_NAME_H_
#define PREWAL_ENV_CORE_LIVE_WAL_NAME_H_

#include <string>
#include <utility>

#include "env/core/live/descriptor.h"
#include "env/core/live/padded_file.h"
#include "env/core/live/unnamed_file.h"

namespace prewal::core {

// Which file has a live WAL's name, and whether the disk agrees. It keeps the
// engine's descriptor on that file. Its owner serialises all calls, except
// those that are const.
class WalName {
 public:
  enum class Durability {
    kDurable,
    kUnsynced,   // A crash could leave the name to an empty file, or to none.
    kExchanged,  // It could leave it to the old file, which is the draft now.
  };

  // What the processes that have the WAL share.
  struct Shared {
    FileId id;
    FileId next_id;  // Of a file that may have taken the name; else zeros.
    Durability durability = Durability::kDurable;
  };

  // `fd` is the engine's descriptor, and is open on `id`.
  WalName(std::string first_path, int fd, const FileId& id, Shared* shared,
          PaddedFile* file)
      : first_path_(std::move(first_path)),
        descriptor_(fd, id),
        shared_(*shared),
        file_(*file) {}

  const std::string& first_path() const { return first_path_; }
  Descriptor& descriptor() { return descriptor_; }
  const Descriptor& descriptor() const { return descriptor_; }
  const FileId& id() const { return shared_.id; }
  Durability durability() const { return shared_.durability; }

  // The WAL's path now, as its directory may have been renamed.
  std::string Path() const;

  // Gives `draft` the name `path` and the engine's descriptor, which `old_fd`
  // duplicates. After an error nothing has changed. Unless the old file is
  // empty, this makes it the draft, and the log's file a plain one.
  [[nodiscard]] Errno PassTo(Draft* draft, const std::string& path, int old_fd,
                             bool is_old_empty);

  // For a process whose descriptor another's move has left behind: points it at
  // the file that has the name, and gives the one that it was open on.
  [[nodiscard]] Errno FollowMove(UnnamedFile* left_behind);

  // Makes the name durable, and then removes the old file's.
  [[nodiscard]] Errno Sync(int directory_fd);
  [[nodiscard]] Errno SyncIfNeeded();

  // Says that an fsync of the file `id` has committed the name with it.
  void NoteCommitted(const FileId& id);

 private:
  void NotePassed(Durability durability);

  const std::string first_path_;
  Descriptor descriptor_;
  Shared& shared_;
  PaddedFile& file_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_WAL_NAME_H_
