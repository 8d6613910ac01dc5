#ifndef PREWAL_ENV_CORE_OS_NAMES_H_
#define PREWAL_ENV_CORE_OS_NAMES_H_

#include <string>

#include "env/core/os/io.h"

// Giving files their names. A file that is about to become a WAL is first a
// draft: it has a name that no engine looks at.

namespace prewal::core {

// For example "db/000007.log.prewal-tmp".
std::string DraftOf(const std::string& wal_path);

// What /proc says that `fd` is open on, less any sign of a draft or of its
// deletion. Empty without /proc.
std::string WalPathOf(int fd);

// Creates a file with no name, which vanishes unless it is linked.
[[nodiscard]] Errno OpenUnnamed(const std::string& directory, ScopedFd* file);

[[nodiscard]] Errno LinkUnnamed(int fd, const std::string& path);

// `flags` is kRenameNoReplace, kRenameExchange, or 0 to replace `to`.
[[nodiscard]] Errno Rename(const std::string& from, const std::string& to,
                           unsigned flags);

// Tries the calls that replace the WAL at `wal_path`, on empty drafts.
[[nodiscard]] Errno ProveExchange(const std::string& wal_path);

// Removes a draft that a crash left. Only for the holder of the database's
// LOCK.
[[nodiscard]] Errno RemoveDraft(const std::string& path);

// Removes them all, even one whose WAL is gone. So this is only for an engine
// that has recovered, and has no more use for older WALs.
[[nodiscard]] Errno RemoveDrafts(const std::string& directory);

// Gives `to_fd` the owner, mode and extended attributes of `from_fd`, as far as
// this process is allowed to.
[[nodiscard]] Errno CopyAttributes(int from_fd, int to_fd);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_NAMES_H_
