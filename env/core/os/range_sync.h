#ifndef PREWAL_ENV_CORE_OS_RANGE_SYNC_H_
#define PREWAL_ENV_CORE_OS_RANGE_SYNC_H_

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "env/core/os/io.h"
#include "env/core/os/kernel.h"

namespace prewal::core {

// fdatasync for the start of a file, which does not wait for the rest. Only
// msync offers that, so this maps the file but never touches a page. It reports
// write errors as fdatasync does. Do not count on it for the file's size.
class RangeSync {
 public:
  // `fd` is open for reading and writing; of any other, msync syncs nothing.
  RangeSync(int fd, uint64_t reach_bytes)
      : fd_(fd),
        reach_bytes_(reach_bytes),
        mapping_(mmap(nullptr, reach_bytes, PROT_NONE, MAP_SHARED, fd, 0)),
        // In a child the mapping would keep the lease alive.
        works_(mapping_ != MAP_FAILED &&
               (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR &&
               madvise(mapping_, reach_bytes, MADV_DONTFORK) == 0 &&
               msync(mapping_, 0, MS_SYNC) == 0) {}
  RangeSync(const RangeSync&) = delete;
  ~RangeSync() {
    if (mapping_ != MAP_FAILED && getpid() == pid_)
      munmap(mapping_, reach_bytes_);
  }

  bool works() const { return works_; }
  uint64_t reach_bytes() const { return reach_bytes_; }

  [[nodiscard]] Errno SyncUpTo(uint64_t end) const {
    return Retry([&] { return kernel().Msync(fd_, mapping_, end); });
  }

 private:
  const pid_t pid_ = getpid();
  const int fd_;
  const uint64_t reach_bytes_;
  void* const mapping_;
  const bool works_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_RANGE_SYNC_H_
