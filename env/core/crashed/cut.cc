#include "env/core/crashed/cut.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "env/core/format/log_format.h"
#include "env/core/os/kernel.h"
#include "env/core/os/paths.h"

namespace prewal::core {
namespace {

// Creates `path` with the WAL's bytes in [from, to). It gets only the WAL's
// owner and its permissions to read and write, since root may be cutting a file
// that another user has made.
Errno WriteCopy(int fd, uint64_t from, uint64_t to, const std::string& path) {
  if (Errno error = CheckSizeLimit(to - from)) return error;
  struct stat original {};
  if (Errno error = StatOf(fd, &original)) return error;
  ScopedFd copy;
  if (Errno error = copy.Open(path, O_WRONLY | O_CREAT | O_EXCL, 0600)) {
    return error;
  }
  // Only root can give a file away, and a filter may forbid others to try.
  if (geteuid() == 0 && original.st_uid != 0) {
    Retry([&] { return fchown(copy.get(), original.st_uid, original.st_gid); });
  }
  Retry([&] { return fchmod(copy.get(), original.st_mode & 0666); });
  std::string buffer(kBlockBytes, '\0');
  for (uint64_t offset = from; offset < to; offset += buffer.size()) {
    buffer.resize(std::min<uint64_t>(buffer.size(), to - offset));
    size_t bytes = 0;
    Errno error = ReadExactlyAt(fd, offset, buffer.size(), buffer.data());
    if (error == 0) error = WriteAt(copy.get(), offset - from, buffer, &bytes);
    if (error != 0) return error;
  }
  return SyncFile(copy.get(), SyncKind::kData);
}

// The copy gets its name once it is whole. It replaces what an interrupted cut
// left, whose bytes are all still in the WAL.
Errno SaveCopy(int fd, const std::string& path, uint64_t from, uint64_t to) {
  const std::string copy = CutCopyPath(path, from);
  const std::string draft = path + ".saving";
  unlink(copy.c_str());
  unlink(draft.c_str());
  Errno error = WriteCopy(fd, from, to, draft);
  if (error == 0 && rename(draft.c_str(), copy.c_str()) != 0) error = errno;
  if (error != 0) unlink(draft.c_str());
  return error != 0 ? error : SyncDirectory(ParentOf(path));
}

// Frees the disk blocks after the data, those beyond the file's end included.
// The mark stays, for without it a tear would look like corruption.
Errno FreeBlankPart(int fd, const LogScan& scan) {
  const uint64_t size_bytes =
      scan.marked ? RoundUp(scan.data_end, kBlockBytes) + kBlockBytes
                  : scan.file_bytes;
  if (Errno error = Resize(fd, size_bytes)) return error;
  // A hole reads the same. Not every file system can make one.
  kernel().Fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     scan.data_end,
                     RoundUp(size_bytes, kBlockBytes) - scan.data_end);
  return SyncFile(fd, SyncKind::kDataAndMetadata);
}

}  // namespace

std::string CutCopyPath(const std::string& path, uint64_t offset) {
  return path + ".cut-" + std::to_string(offset);
}

Errno CutLog(int fd, const std::string& path, const LogScan& scan,
             uint64_t size_bytes) {
  if (scan.data_end > size_bytes) {
    Errno error = SaveCopy(fd, path, size_bytes, scan.data_end);
    if (error == ENOSPC || error == EDQUOT) {
      error = FreeBlankPart(fd, scan);
      if (error == 0) error = SaveCopy(fd, path, size_bytes, scan.data_end);
    }
    if (error != 0) return error;
  }
  // A killed writer's last records may be in the page cache alone. A power cut
  // that kept the new size but not them would leave a hole with no mark.
  if (Errno error = SyncFile(fd, SyncKind::kData)) return error;
  if (Errno error = Resize(fd, size_bytes)) return error;
  // The padding must not come back once a later WAL has recorded this one's
  // size.
  return SyncFile(fd, SyncKind::kData);
}

}  // namespace prewal::core
