#ifndef PREWAL_PLUGIN_PRELOAD_ADOPTION_H_
#define PREWAL_PLUGIN_PRELOAD_ADOPTION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "env/core/wal_writer.h"

namespace prewal::preload {

// Async-signal-safe.
bool BeginsLikeALog(std::string_view first_bytes);

// For a candidate that is left to its engine. See ForwardWal.
[[nodiscard]] core::Errno Decline(int fd, core::Reason reason);

// An engine's descriptor while the core writes through it.
class AdoptedWal {
 public:
  // Empty unless `fd` is, right now, a plainly opened, empty file with a WAL's
  // name. A candidate's number may have been closed and reused unseen.
  static std::optional<AdoptedWal> Adopt(int fd, uint64_t fork_count);

  core::WalWriter& writer() { return *writer_; }

  // False in a child that has put the number to other use, unseen by us.
  bool IsStillTheWal() const;

  // Must succeed before HandBack, unless the descriptor is about to be closed.
  [[nodiscard]] core::Errno Seal(core::Reason reason);

  // Leaves the descriptor as plain writes would have. Returns an error that the
  // engine has not heard of.
  [[nodiscard]] core::Errno HandBack();

 private:
  int fd_ = -1;
  core::FileId id_;
  pid_t adopter_pid_ = 0;
  int descriptor_flags_ = 0;
  std::unique_ptr<core::WalWriter> writer_;
};

}  // namespace prewal::preload

#endif  // PREWAL_PLUGIN_PRELOAD_ADOPTION_H_
