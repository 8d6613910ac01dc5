#include "env/preload/locks.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include <cinttypes>
#include <cstdio>
#include <string>
#include <vector>

#include "env/core/os/paths.h"

namespace prewal::preload {

std::optional<OwnUse> OwnUseOf(const core::FileId& file) {
  std::vector<std::string> numbers;
  if (core::ListDirectory("/proc/self/fd", &numbers) != 0) return std::nullopt;
  OwnUse use;
  for (const std::string& number : numbers) {
    const int fd = std::stoi(number);
    struct stat status {};
    if (fstat(fd, &status) != 0 || core::IdOf(status) != file) continue;
    const int flags = fcntl(fd, F_GETFL);
    use.writes |= flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
    use.locks |= core::TextOf("/proc/self/fdinfo/" + number).find("\nlock:") !=
                 std::string::npos;
  }
  return use;
}

bool IsLockedByAnyone(const core::FileId& file) {
  // A line reads "1: POSIX  ADVISORY  WRITE 4711 fe:00:1234 0 EOF".
  char word[64];
  static_cast<void>(snprintf(word, sizeof word, " %02x:%02x:%" PRIu64 " ",
                             major(file.first), minor(file.first),
                             static_cast<uint64_t>(file.second)));
  return core::TextOf("/proc/locks").find(word) != std::string::npos;
}

}  // namespace prewal::preload
