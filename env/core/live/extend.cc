#include "env/core/live/extend.h"

#include <fcntl.h>

#include <algorithm>
#include <string_view>

#include "env/core/os/kernel.h"
#include "env/core/os/units.h"

namespace prewal::core {
namespace {

constexpr uint64_t kMaxPieceBytes = kMiB;

// Never written. Not const, so that it takes no room in the binary. It is
// aligned for direct writes.
alignas(4 * kKiB) char zeros[kMaxPieceBytes];

}  // namespace

Errno WriteZeros(int fd, uint64_t from, uint64_t to, uint64_t piece_bytes,
                 uint64_t* zero_bytes) {
  piece_bytes = std::min(piece_bytes, kMaxPieceBytes);
  for (uint64_t offset = from; offset < to;) {
    const uint64_t next = std::min(to, RoundUp(offset + 1, piece_bytes));
    size_t written_bytes = 0;
    const Errno error = WriteAt(
        fd, offset, std::string_view(zeros, next - offset), &written_bytes);
    *zero_bytes += written_bytes;
    if (error != 0) return error;
    offset = next;
  }
  // Only a hint: the next sync writes whatever this does not.
  if (from < to) {
    kernel().SyncFileRange(fd, from, to - from, SYNC_FILE_RANGE_WRITE);
  }
  return 0;
}

Errno CacheZeros(int fd, uint64_t offset, uint64_t bytes) {
  size_t written_bytes = 0;
  return WriteAt(fd, offset, {zeros, std::min(bytes, kMaxPieceBytes)},
                 &written_bytes);
}

Errno ZeroOnDisk(int fd, uint64_t bytes) {
  const Errno error = Retry(
      [&] { return kernel().Fallocate(fd, kFallocateWriteZeroes, 0, bytes); });
  return error != 0 ? error : SyncFile(fd, SyncKind::kData);
}

Errno Reserve(int fd, uint64_t from, uint64_t to) {
  return Retry([&] {
    return kernel().Fallocate(fd, FALLOC_FL_KEEP_SIZE, from, to - from);
  });
}

bool IsUnsupported(Errno error) {
  return error == EOPNOTSUPP || error == ENOSYS;
}

}  // namespace prewal::core
