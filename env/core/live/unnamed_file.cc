#include "env/core/live/unnamed_file.h"

#include <fcntl.h>

#include <utility>

#include "env/core/os/kernel.h"
#include "env/core/os/names.h"

namespace prewal::core {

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

Errno UnnamedFile::Name(const std::string& draft_path, int like_fd,
                        ScopedFd* named) const {
  const CheckedFd fd = Check();
  if (fd.get() < 0) return EBADF;
  if (Errno error = LinkUnnamed(fd.get(), draft_path)) return error;
  // Tools that list a process's files would call the first descriptor deleted.
  Errno error = named->Open(draft_path, O_RDWR | O_NOFOLLOW);
  if (error == 0 && !IsOpenOn(named->get(), id_)) error = EEXIST;
  if (error == 0) error = CopyAttributes(like_fd, fd.get());
  if (error != 0) kernel().Unlink(draft_path.c_str());
  return error;
}

}  // namespace prewal::core
