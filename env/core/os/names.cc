#include "env/core/os/names.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "env/core/os/kernel.h"

namespace prewal::core {
namespace {

constexpr std::string_view kDraftSuffix = ".prewal-tmp";

bool RemoveSuffix(std::string_view suffix, std::string_view* text) {
  const bool has_it = text->size() >= suffix.size() &&
                      text->substr(text->size() - suffix.size()) == suffix;
  if (has_it) text->remove_suffix(suffix.size());
  return has_it;
}

Errno LinkEmptyFile(const std::string& path) {
  ScopedFd file;
  if (Errno error = OpenUnnamed(ParentOf(path), &file)) return error;
  return LinkUnnamed(file.get(), path);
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
  char link[PATH_MAX];
  const ssize_t bytes = readlink(LinkTo(fd).c_str(), link, sizeof link);
  std::string_view path(link, std::max<ssize_t>(bytes, 0));
  RemoveSuffix(" (deleted)", &path);
  RemoveSuffix(kDraftSuffix, &path);
  return std::string(path);
}

Errno OpenUnnamed(const std::string& directory, ScopedFd* file) {
  return file->Open(directory, O_TMPFILE | O_RDWR, 0600);
}

Errno LinkUnnamed(int fd, const std::string& path) {
  return Retry([&] { return kernel().Link(LinkTo(fd).c_str(), path.c_str()); });
}

Errno RenameToNew(const std::string& from, const std::string& to) {
  return Retry([&] {
    return kernel().Rename(from.c_str(), to.c_str(), kRenameNoReplace);
  });
}

Errno RenameOver(const std::string& from, const std::string& to) {
  return Retry([&] { return kernel().Rename(from.c_str(), to.c_str(), 0); });
}

Errno Exchange(const std::string& path, const std::string& other_path) {
  return Retry([&] {
    return kernel().Rename(path.c_str(), other_path.c_str(), kRenameExchange);
  });
}

Errno ProveExchange(const std::string& wal_path) {
  const std::string first = DraftOf(wal_path + ".1.log");
  const std::string second = DraftOf(wal_path + ".2.log");
  Errno error = LinkEmptyFile(first);
  if (error == 0) error = LinkEmptyFile(second);
  if (error == 0) error = Exchange(first, second);
  kernel().Unlink(first.c_str());
  kernel().Unlink(second.c_str());
  return error;
}

Errno RemoveDraft(const std::string& path) {
  // A killed writer may have exchanged the two names in memory alone. A power
  // cut that kept only the removal would then take the WAL.
  ScopedFd parent;
  Errno error = parent.Open(ParentOf(path), O_RDONLY | O_DIRECTORY);
  if (error == 0) error = SyncFile(parent.get(), SyncKind::kDataAndMetadata);
  if (error == 0) error = Retry([&] { return kernel().Unlink(path.c_str()); });
  return error == ENOENT ? 0 : error;
}

Errno RemoveDrafts(const std::string& directory) {
  std::vector<std::string> names;
  if (Errno error = ListDirectory(directory, &names)) return error;
  for (const std::string& name : names) {
    std::string_view rest = name;
    if (!RemoveSuffix(kDraftSuffix, &rest) || !RemoveSuffix(".log", &rest)) {
      continue;
    }
    if (Errno error = RemoveDraft((directory + "/").append(name))) return error;
  }
  return 0;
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
