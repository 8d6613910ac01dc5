#ifndef PREWAL_ENV_CORE_LIVE_FRESH_COPY_H_
#define PREWAL_ENV_CORE_LIVE_FRESH_COPY_H_

#include <cstdint>
#include <functional>
#include <string>

#include "env/core/live/unnamed_file.h"
#include "env/core/os/io.h"

namespace prewal::core {

// Reads exactly so many bytes of a log, as its engine wrote them.
using LogReader = std::function<Errno(uint64_t offset, size_t bytes, char*)>;

// A stock copy of a live log. It has no name at first, so it vanishes if it is
// abandoned, which any error must lead to. Not thread-safe.
class FreshCopy {
 public:
  [[nodiscard]] Errno Create(const std::string& directory) {
    return file_.Create(directory);
  }

  // Copies what it lacks of the log's first `end` bytes. With `writes_back`, it
  // keeps only a little on its way to the disk, so no commit queues behind it.
  [[nodiscard]] Errno CatchUp(const LogReader& read, uint64_t end,
                              bool writes_back);

  [[nodiscard]] Errno Sync() const;

  // Links it as `draft_path` with the attributes of `like_fd`, and makes it
  // durable. `*named` is then a descriptor under that name, at the copy's end.
  // After an error the name is gone again.
  [[nodiscard]] Errno Name(const std::string& draft_path, int like_fd,
                           ScopedFd* named) const;

  const FileId& id() const { return file_.id(); }
  uint64_t end() const { return end_; }
  CheckedFd Check() const { return file_.Check(); }
  int Release() { return file_.Release(); }

 private:
  UnnamedFile file_;
  uint64_t end_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_FRESH_COPY_H_
