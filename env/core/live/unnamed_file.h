#ifndef PREWAL_ENV_CORE_LIVE_UNNAMED_FILE_H_
#define PREWAL_ENV_CORE_LIVE_UNNAMED_FILE_H_

#include <string>
#include <utility>

#include "env/core/live/descriptor.h"
#include "env/core/os/io.h"

namespace prewal::core {

// A file that is prepared to become a WAL, or has been one. It vanishes if it
// is abandoned while it has no name. Not thread-safe.
class UnnamedFile {
 public:
  UnnamedFile() = default;
  UnnamedFile(int fd, FileId id) : file_(fd), id_(std::move(id)) {}
  UnnamedFile(UnnamedFile&& other) noexcept = default;
  UnnamedFile& operator=(UnnamedFile&& other) noexcept;
  ~UnnamedFile();

  [[nodiscard]] Errno Create(const std::string& directory);
  bool is_created() const { return file_.get() >= 0; }

  // Links it as `draft_path` with the attributes of `like_fd`, and opens that
  // name. After an error the name is gone again.
  [[nodiscard]] Errno Name(const std::string& draft_path, int like_fd,
                           ScopedFd* named) const;

  const FileId& id() const { return id_; }
  CheckedFd Check() const { return {file_.get(), id_}; }
  int Release() { return file_.Release(); }

 private:
  ScopedFd file_;
  FileId id_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_UNNAMED_FILE_H_
