#ifndef PREWAL_ENV_CORE_LIVE_UNNAMED_FILE_H_
#define PREWAL_ENV_CORE_LIVE_UNNAMED_FILE_H_

#include <memory>
#include <string>
#include <utility>

#include "env/core/live/descriptor.h"
#include "env/core/os/io.h"
#include "env/core/os/open_watch.h"

namespace prewal::core {

// A file that is about to become a WAL, under a name that no engine looks at.
// The name is removed with this object, unless `path` has been cleared.
struct Draft {
  Draft() = default;
  Draft(const Draft&) = delete;
  ~Draft();

  std::string path;
  FileId id;
  ScopedFd fd;
  // It starts after our own opens, and may have failed to.
  std::unique_ptr<OpenWatch> watch = std::make_unique<OpenWatch>();
};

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

  // Makes it the draft of the WAL at `wal_path`, with the attributes of
  // `wal_fd`.
  [[nodiscard]] Errno Link(const std::string& wal_path, int wal_fd,
                           Draft* draft) const;

  const FileId& id() const { return id_; }
  int number() const { return file_.get(); }  // The host may have reused it.
  CheckedFd Check() const { return {file_.get(), id_}; }

 private:
  ScopedFd file_;
  FileId id_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_UNNAMED_FILE_H_
