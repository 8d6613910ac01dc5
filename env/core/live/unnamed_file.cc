#include "env/core/live/unnamed_file.h"

#include <fcntl.h>

#include <utility>

#include "env/core/os/kernel.h"
#include "env/core/os/names.h"

namespace prewal::core {

Draft::~Draft() {
  if (!path.empty()) kernel().Unlink(path.c_str());
}

UnnamedFile& UnnamedFile::operator=(UnnamedFile&& other) noexcept {
  std::swap(file_, other.file_);
  std::swap(id_, other.id_);
  return *this;
}

UnnamedFile::~UnnamedFile() {
  if (!IsOpenOn(file_.get(), id_)) file_.Release();
}

Errno UnnamedFile::Create(const std::string& directory) {
  struct stat status {};
  if (Errno error = OpenUnnamed(directory, &file_)) return error;
  const Errno error = StatOf(file_.get(), &status);
  if (error != 0) kernel().Close(file_.Release());
  id_ = IdOf(status);
  return error;
}

Errno UnnamedFile::Link(const std::string& wal_path, int wal_fd,
                        Draft* draft) const {
  const CheckedFd fd = Check();
  if (fd.get() < 0) return EBADF;
  std::string path = DraftOf(wal_path);
  if (Errno error = LinkUnnamed(fd.get(), path)) return error;
  draft->path = std::move(path);
  draft->id = id_;
  // Tools that list a process's files would call the first descriptor deleted.
  if (Errno error = draft->fd.Open(draft->path, O_RDWR | O_NOFOLLOW)) {
    return error;
  }
  if (!IsOpenOn(draft->fd.get(), id_)) return EEXIST;
  if (Errno error = CopyAttributes(wal_fd, fd.get())) return error;
  static_cast<void>(draft->watch->Start(draft->path));
  return 0;
}

}  // namespace prewal::core
