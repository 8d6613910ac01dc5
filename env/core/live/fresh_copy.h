#ifndef PREWAL_ENV_CORE_LIVE_FRESH_COPY_H_
#define PREWAL_ENV_CORE_LIVE_FRESH_COPY_H_

#include <cstdint>
#include <functional>

#include "env/core/live/unnamed_file.h"
#include "env/core/os/io.h"

namespace prewal::core {

// Reads exactly so many bytes of a log, as its engine wrote them.
using LogReader = std::function<Errno(uint64_t offset, size_t bytes, char*)>;

// A stock copy of a live log. It has no name at first, so it vanishes if it is
// abandoned, which any error must lead to. Not thread-safe.
class FreshCopy : public UnnamedFile {
 public:
  // Copies what it lacks of the log's first `end` bytes. With `writes_back`, it
  // keeps only a little on its way to the disk, so no commit queues behind it.
  [[nodiscard]] Errno CatchUp(const LogReader& read, uint64_t end,
                              bool writes_back);

  uint64_t end() const { return end_; }

 private:
  uint64_t end_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_FRESH_COPY_H_
