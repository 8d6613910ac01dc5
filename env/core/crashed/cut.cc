#include "env/core/crashed/cut.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace prewal::core {
namespace {

// With the WAL's mode and owner. It replaces the copy of an interrupted cut,
// whose bytes are all still in the WAL.
Errno CreateCopy(const std::string& path, const struct stat& original,
                 ScopedFd* copy) {
  unlink(path.c_str());
  if (Errno error = copy->Open(path, O_WRONLY | O_CREAT | O_EXCL, 0600)) {
    return error;
  }
  // Only root can give a file away, and a filter may forbid others to try.
  if (geteuid() == 0 && original.st_uid != 0) {
    Retry(
        [&] { return fchown(copy->get(), original.st_uid, original.st_gid); });
  }
  Retry([&] { return fchmod(copy->get(), original.st_mode & 0666); });
  return 0;
}

Errno SaveCopy(int fd, uint64_t from, uint64_t to,
               const std::string& copy_path) {
  if (Errno error = CheckSizeLimit(to - from)) return error;
  struct stat original {};
  if (Errno error = StatOf(fd, &original)) return error;
  ScopedFd copy;
  if (Errno error = CreateCopy(copy_path, original, &copy)) return error;
  std::string buffer(kBlockBytes, '\0');
  for (uint64_t offset = from; offset < to; offset += buffer.size()) {
    buffer.resize(std::min<uint64_t>(buffer.size(), to - offset));
    size_t bytes = 0;
    Errno error = ReadAt(fd, offset, buffer.size(), buffer.data(), &bytes);
    if (error == 0 && bytes < buffer.size()) error = EIO;
    if (error == 0) error = WriteAt(copy.get(), offset - from, buffer, &bytes);
    if (error != 0) return error;
  }
  if (Errno error = SyncFile(copy.get(), SyncKind::kData)) return error;
  ScopedFd directory;
  if (Errno error = directory.Open(ParentOf(copy_path), O_RDONLY)) return error;
  return SyncFile(directory.get(), SyncKind::kDataAndMetadata);
}

}  // namespace

std::string CutCopyPath(const std::string& path, uint64_t offset) {
  return path + ".cut-" + std::to_string(offset);
}

Errno CutLog(int fd, const std::string& path, const LogScan& scan,
             uint64_t size_bytes) {
  if (scan.data_end > size_bytes) {
    if (Errno error = SaveCopy(fd, size_bytes, scan.data_end,
                               CutCopyPath(path, size_bytes))) {
      return error;
    }
  }
  // A killed writer's last records may be in the page cache alone. A power cut
  // that kept the new size but not them would leave a hole with no mark.
  if (Errno error = SyncFile(fd, SyncKind::kData)) return error;
  if (Errno error = Resize(fd, size_bytes)) return error;
  // The tail must not come back once a later WAL has recorded this one's size.
  return SyncFile(fd, SyncKind::kData);
}

}  // namespace prewal::core
