#include "env/core/os/paths.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>

namespace prewal::core {

std::string ParentOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

bool RemoveSuffix(std::string_view suffix, std::string* path) {
  const size_t start = path->size() - std::min(path->size(), suffix.size());
  if (path->compare(start, suffix.size(), suffix) != 0) return false;
  path->resize(start);
  return true;
}

std::string Resolved(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

std::string WithResolvedParent(const std::string& path) {
  return (Resolved(ParentOf(path)) + "/").append(NameOf(path));
}

bool IsNameOf(const std::string& path, const FileId& id) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && IdOf(status) == id;
}

std::string ProcFdPath(int fd) {
  // The first came with Linux 3.17; the second is empty once main has exited.
  const bool has_thread_self = access("/proc/thread-self", F_OK) == 0;
  return (has_thread_self ? "/proc/thread-self/fd/" : "/proc/self/fd/") +
         std::to_string(fd);
}

std::string TargetOfLink(const std::string& link) {
  char target[PATH_MAX];
  const ssize_t bytes = readlink(link.c_str(), target, sizeof target);
  return bytes < 0 ? "" : std::string(target, bytes);
}

Errno ListDirectory(const std::string& directory,
                    std::vector<std::string>* names) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()),
                                                    closedir);
  if (!listing) return errno;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) return errno;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names->emplace_back(name);
  }
}

std::string TextOf(const std::string& path) {
  ScopedFd file;
  std::string text;
  char buffer[4096];
  if (file.Open(path, O_RDONLY) != 0) return text;
  for (ssize_t bytes = 0;
       (bytes = read(file.get(), buffer, sizeof buffer)) > 0;) {
    text.append(buffer, bytes);
  }
  return text;
}

}  // namespace prewal::core
