#ifndef PREWAL_ENV_CORE_POLICY_SPACE_H_
#define PREWAL_ENV_CORE_POLICY_SPACE_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "env/core/policy/reason.h"

namespace prewal::core {

// Whether the volume of `fd` could take `bytes` more and not be nearly full.
bool HasFreeRoom(int fd, uint64_t bytes);

// The disk space that one WAL takes, or may come to need, beyond a stock one's:
// its padding, its copy in a move, and the files that it has left to readers.
// All of a process's claims on a volume stay within an eighth of its free
// space. Its owner serialises the calls.
class SpaceClaim {
 public:
  explicit SpaceClaim(dev_t device);
  SpaceClaim(const SpaceClaim&) = delete;
  ~SpaceClaim() { Set(0); }

  // Sets the claim if the volume of `fd` has room for it; else says kLowSpace.
  Reason TrySet(int fd, uint64_t bytes);

  // For space that is taken already, or given back.
  void Set(uint64_t bytes);

  uint64_t bytes() const { return bytes_; }

 private:
  std::atomic<uint64_t>& volume_bytes_;
  uint64_t bytes_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_SPACE_H_
