#ifndef PREWAL_ENV_CORE_OS_PATHS_H_
#define PREWAL_ENV_CORE_OS_PATHS_H_

#include <string>
#include <string_view>
#include <vector>

#include "env/core/os/io.h"

// Taking paths apart, and looking at what they lead to.

namespace prewal::core {

// The directory part of `path`, with its slash; "./" if it has none.
std::string ParentOf(const std::string& path);

// The part of `path` behind its last slash. Async-signal-safe.
inline std::string_view NameOf(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Returns whether `*path` ended in `suffix`.
bool RemoveSuffix(std::string_view suffix, std::string* path);

// `path` made absolute, without symbolic links; unchanged if that fails.
std::string Resolved(const std::string& path);

// The same for all but its last part, which need not exist.
std::string WithResolvedParent(const std::string& path);

// Whether `path` is a name of that file, and no symbolic link to it.
bool IsNameOf(const std::string& path, const FileId& id);

// The link in /proc to what this thread has open as `fd`.
std::string ProcFdPath(int fd);

// What such a link adds to the path of a file that has lost its name.
constexpr char kDeletedSuffix[] = " (deleted)";

// Empty if the symbolic link cannot be read.
std::string TargetOfLink(const std::string& link);

// The names in `directory`, in no order, without "." and "..".
[[nodiscard]] Errno ListDirectory(const std::string& directory,
                                  std::vector<std::string>* names);

// Empty if it cannot be read. The core opens no FILE: a thread that waits for a
// WAL may hold the lock of the C library's list of them.
std::string TextOf(const std::string& path);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_PATHS_H_
