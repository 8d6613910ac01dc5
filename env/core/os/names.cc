#include "env/core/os/names.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "env/core/os/kernel.h"
#include "env/core/os/paths.h"

namespace prewal::core {
namespace {

constexpr std::string_view kDraftSuffix = ".prewal-tmp";

Errno LinkEmptyFile(const std::string& path) {
  ScopedFd file;
  if (Errno error = OpenUnnamed(ParentOf(path), &file)) return error;
  return LinkUnnamed(file.get(), path);
}

// A killed writer may have exchanged a draft's name with its WAL's in memory
// alone. A power cut that kept only the removal would then take the WAL.
Errno RemoveAfterSync(const std::string& directory,
                      const std::vector<std::string>& drafts) {
  if (Errno error = SyncDirectory(directory)) return error;
  Errno result = 0;
  for (const std::string& draft : drafts) {
    const Errno error = Retry([&] { return kernel().Unlink(draft.c_str()); });
    if (error != 0 && error != ENOENT) result = error;
  }
  return result;
}

// A process that has dropped its privileges gives the copy what its engine
// would give the next WAL.
Errno UnlessForbidden(int result) {
  const bool is_forbidden =
      errno == EPERM || errno == EACCES || errno == EOPNOTSUPP;
  return result >= 0 || is_forbidden ? 0 : errno;
}

std::optional<std::string> AttributeOf(int fd, const char* name) {
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t bytes = fgetxattr(fd, name, value.data(), value.size());
  if (bytes < 0) return std::nullopt;
  value.resize(bytes);
  return value;
}

Errno CopyExtendedAttributes(int from_fd, int to_fd) {
  if (flistxattr(from_fd, nullptr, 0) == 0) return 0;
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t bytes = flistxattr(from_fd, names.data(), names.size());
  if (bytes < 0) return UnlessForbidden(-1);
  for (const char* name = names.data(); name < names.data() + bytes;
       name += std::strlen(name) + 1) {
    const std::optional<std::string> value = AttributeOf(from_fd, name);
    if (!value || value == AttributeOf(to_fd, name)) continue;
    if (Errno error = UnlessForbidden(
            fsetxattr(to_fd, name, value->data(), value->size(), 0))) {
      return error;
    }
  }
  return 0;
}

}  // namespace

std::string DraftOf(const std::string& wal_path) {
  return wal_path + std::string(kDraftSuffix);
}

std::string WalPathOf(int fd) {
  std::string path = TargetOfLink(ProcFdPath(fd));
  RemoveSuffix(kDeletedSuffix, &path);
  RemoveSuffix(kDraftSuffix, &path);
  return path;
}

Errno OpenUnnamed(const std::string& directory, ScopedFd* file) {
  return file->Open(directory, O_TMPFILE | O_RDWR, 0600);
}

Errno LinkUnnamed(int fd, const std::string& path) {
  return Retry(
      [&] { return kernel().Link(ProcFdPath(fd).c_str(), path.c_str()); });
}

Errno Rename(const std::string& from, const std::string& to, unsigned flags) {
  return Retry(
      [&] { return kernel().Rename(from.c_str(), to.c_str(), flags); });
}

Errno ProveExchange(const std::string& wal_path) {
  const std::string first = DraftOf(wal_path + ".1.log");
  const std::string second = DraftOf(wal_path + ".2.log");
  Errno error = LinkEmptyFile(first);
  if (error == 0) error = LinkEmptyFile(second);
  if (error == 0) error = Rename(first, second, kRenameExchange);
  kernel().Unlink(first.c_str());
  kernel().Unlink(second.c_str());
  return error;
}

Errno RemoveDraft(const std::string& path) {
  return RemoveAfterSync(ParentOf(path), {path});
}

Errno RemoveDrafts(const std::string& directory) {
  std::vector<std::string> names;
  if (Errno error = ListDirectory(directory, &names)) return error;
  std::vector<std::string> drafts;
  for (const std::string& name : names) {
    if (std::string rest = name; RemoveSuffix(DraftOf(".log"), &rest)) {
      drafts.push_back((directory + "/").append(name));
    }
  }
  return drafts.empty() ? 0 : RemoveAfterSync(directory, drafts);
}

Errno CopyAttributes(int from_fd, int to_fd) {
  struct stat from {};
  struct stat to {};
  if (Errno error = StatOf(from_fd, &from)) return error;
  if (Errno error = StatOf(to_fd, &to)) return error;
  if (Errno error = CopyExtendedAttributes(from_fd, to_fd)) return error;
  if (Errno error = UnlessForbidden(fchmod(to_fd, from.st_mode & 07777))) {
    return error;
  }
  // A service's filter may kill a process that so much as tries this call.
  if (from.st_uid == to.st_uid && from.st_gid == to.st_gid) return 0;
  return UnlessForbidden(fchown(to_fd, from.st_uid, from.st_gid));
}

}  // namespace prewal::core
