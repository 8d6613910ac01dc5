#ifndef PREWAL_ENV_CORE_LIVE_DESCRIPTOR_H_
#define PREWAL_ENV_CORE_LIVE_DESCRIPTOR_H_

#include <atomic>

#include "env/core/os/io.h"

// A host may close any number unseen and reuse it. So only the engine's own
// calls go to its number unchecked, as they would on stock; all that prewal
// does by itself goes through a CheckedFd.

namespace prewal::core {

bool IsOpenOn(int fd, const FileId& id);

// The plugin tags its WALs' descriptors, so that a preload in the same process
// knows them. The tag is an F_SETSIG, whose signal is never sent.
void TagAsPluginOwned(int fd);
bool IsPluginOwned(int fd);

// For one operation: a duplicate of `fd` that is known to be open on `id`. If
// the process has no number left, it is `fd` itself, checked just now.
class CheckedFd {
 public:
  CheckedFd(int fd, const FileId& id);

  // -1 if `fd` is no longer the file's.
  int get() const { return fd_; }

  bool is_duplicate() const { return fd_ >= 0 && fd_ == duplicate_.get(); }
  int ReleaseDuplicate() { return duplicate_.Release(); }

 private:
  ScopedFd duplicate_;
  int fd_;
};

// The engine's descriptor of a live WAL, which a move points at another file.
// Its owner serialises Replace; all else is thread-safe.
class Descriptor {
 public:
  Descriptor(int fd, const FileId& id)
      : device_(id.first), inode_(id.second), number_(fd) {}

  int number() const { return number_; }
  FileId id() const { return {device_, inode_}; }
  CheckedFd Check() const { return {number_, id()}; }

  // Also true of the file before the last move, which a stat that was made just
  // before that move has found.
  bool IsOrWas(const FileId& id) const;

  // Call before the inode of a file that was replaced can be reused.
  void ForgetFormer(const FileId& id);

  // Makes the number a duplicate of `fd`, which is open on `id`.
  [[nodiscard]] Errno Replace(int fd, const FileId& id);

  [[nodiscard]] Errno Close();

 private:
  const dev_t device_;
  std::atomic<ino_t> inode_;
  std::atomic<ino_t> former_inode_{0};
  std::atomic<int> number_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_DESCRIPTOR_H_
