#include "env/core/live/fresh_copy.h"

#include <fcntl.h>

#include <algorithm>
#include <string>

#include "env/core/os/kernel.h"
#include "env/core/os/units.h"

namespace prewal::core {
namespace {

constexpr uint64_t kCopyPieceBytes = 256 * kKiB;

// Starts writing a piece, once the pieces before it are on the disk.
Errno WriteBackUpTo(int fd, uint64_t end) {
  const Errno error = Retry([&] {
    return kernel().SyncFileRange(
        fd, 0, end, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
  });
  // A filter may forbid the call. Any other error may be a write's, which no
  // later sync would report again.
  return error == ENOSYS || error == EPERM ? 0 : error;
}

}  // namespace

Errno FreshCopy::CatchUp(const LogReader& read, uint64_t end,
                         bool writes_back) {
  if (Errno error = CheckSizeLimit(end)) return error;
  std::string piece;
  while (end_ < end) {
    piece.resize(std::min(end, RoundUp(end_ + 1, kCopyPieceBytes)) - end_);
    if (Errno error = read(end_, piece.size(), piece.data())) return error;
    const CheckedFd fd = Check();
    size_t written_bytes = 0;
    if (Errno error = WriteAt(fd.get(), end_, piece, &written_bytes)) {
      return error;
    }
    end_ += piece.size();
    if (Errno error = writes_back ? WriteBackUpTo(fd.get(), end_) : 0) {
      return error;
    }
  }
  return 0;
}

}  // namespace prewal::core
