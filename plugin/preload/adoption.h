#ifndef PREWAL_PLUGIN_PRELOAD_ADOPTION_H_
#define PREWAL_PLUGIN_PRELOAD_ADOPTION_H_

#include <cstdint>
#include <memory>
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
  // Null unless `fd` is, right now, a plainly opened, empty file with a WAL's
  // name. A candidate's number may have been closed and reused unseen.
  static std::unique_ptr<AdoptedWal> Adopt(int fd, uint64_t fork_count);

  core::LiveWal& wal() const { return *writer_; }

  // Leaves the descriptor as plain writes would have. Returns an error that the
  // engine has not heard of.
  [[nodiscard]] core::Errno Release();

 private:
  core::WalWriter writer_;
  int descriptor_flags_ = 0;
};

}  // namespace prewal::preload

#endif  // PREWAL_PLUGIN_PRELOAD_ADOPTION_H_
