#ifndef PREWAL_TOOLS_FANOTIFY_H_
#define PREWAL_TOOLS_FANOTIFY_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "env/core/os/io.h"

// The guard's three uses of fanotify(7).
//
// When a permission event is read, the kernel opens its file for us. If that
// fails, for want of a descriptor or because of a lease, it DENIES the open
// that is waiting. The classes here are shaped so that this cannot happen.

namespace prewal::tools {

// Holds the opens of directories. Destroying it lets them all through.
class DirectoryOpens {
 public:
  struct Open {
    core::ScopedFd directory;
    pid_t pid;      // 0 if outside our PID namespace.
    bool may_wait;  // If not, allow and destroy it before the next call.
  };

  // Throws Failure. No other thread may share this one's descriptor table.
  DirectoryOpens();

  int fd() const { return group_.get(); }
  [[nodiscard]] core::Errno Watch(const std::string& path, bool is_on) const;
  std::optional<Open> Next();
  void Allow(const Open& open) const;

 private:
  core::ScopedFd group_;
  std::optional<core::ScopedFd> spare_;  // Keeps a number free for an event.
};

// Holds the opens of some files. Its events are never read, since the files are
// leased: it knows only that someone waits, and destroying it lets them in.
class FileOpens {
 public:
  FileOpens();

  int fd() const { return group_.get(); }  // Negative if the kernel refused.
  void Watch(const std::string& path) const;
  void UnwatchAll() const;  // Whoever waits goes on waiting.

 private:
  core::ScopedFd group_;
};

// Tells afterwards what was done to the files in directories. Opens none.
class FileNotices {
 public:
  struct Notice {
    std::string directory_key;
    std::string name;
    pid_t pid;
    bool was_opened;
    bool was_named;  // Created, renamed or deleted.
  };

  // Empty if the file system cannot identify its directories.
  static std::string KeyOf(int directory_fd);

  FileNotices();

  int fd() const { return group_.get(); }
  [[nodiscard]] core::Errno Watch(const std::string& path, bool is_on) const;
  std::vector<Notice> Next() const;

 private:
  core::ScopedFd group_;
};

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_FANOTIFY_H_
