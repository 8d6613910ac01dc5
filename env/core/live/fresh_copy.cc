#include "env/core/live/fresh_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "env/core/live/descriptor.h"
#include "env/core/os/kernel.h"
#include "env/core/os/names.h"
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

FreshCopy::~FreshCopy() {
  if (!IsOpenOn(file_.get(), id_)) file_.Release();
}

Errno FreshCopy::Create(const std::string& directory) {
  struct stat status {};
  if (Errno error = OpenUnnamed(directory, &file_)) return error;
  const Errno error = StatOf(file_.get(), &status);
  if (error != 0) kernel().Close(file_.Release());
  id_ = IdOf(status);
  return error;
}

Errno FreshCopy::CatchUp(const LogReader& read, uint64_t end,
                         bool writes_back) {
  if (Errno error = CheckSizeLimit(end)) return error;
  std::string piece;
  while (end_ < end) {
    piece.resize(std::min(end, RoundUp(end_ + 1, kCopyPieceBytes)) - end_);
    if (Errno error = read(end_, piece.size(), piece.data())) return error;
    const CheckedFd fd(file_.get(), id_);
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

Errno FreshCopy::Sync() const {
  return SyncFile(CheckedFd(file_.get(), id_).get(), SyncKind::kData);
}

Errno FreshCopy::Name(const std::string& draft_path, int like_fd,
                      ScopedFd* named) const {
  const CheckedFd fd(file_.get(), id_);
  if (fd.get() < 0) return EBADF;
  if (Errno error = LinkUnnamed(fd.get(), draft_path)) return error;
  // Tools that list a process's files would call the first descriptor deleted.
  Errno error = named->Open(draft_path, O_RDWR | O_NOFOLLOW);
  if (error == 0 && !IsOpenOn(named->get(), id_)) error = EEXIST;
  if (error == 0) error = CopyAttributes(like_fd, fd.get());
  // After the link, since without a journal nothing else writes its count.
  if (error == 0) error = SyncFile(fd.get(), SyncKind::kDataAndMetadata);
  if (error == 0) lseek(named->get(), static_cast<off_t>(end_), SEEK_SET);
  if (error != 0) kernel().Unlink(draft_path.c_str());
  return error;
}

}  // namespace prewal::core
