#ifndef PREWAL_ENV_PRELOAD_READ_LIMITS_H_
#define PREWAL_ENV_PRELOAD_READ_LIMITS_H_

#include <sys/stat.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "env/core/os/io.h"
#include "env/preload/slots.h"

// A reader of a crashed WAL has a real descriptor, and a limit at which the
// hooks make the file end. The file is judged again whenever a call reaches the
// limit, since a writer may have cut it and appended. A duplicate of the
// descriptor, or a call that has no hook, sees the file as it is.

namespace prewal::preload {

inline bool HasReadLimit(int fd) { return Holds(fd, kLimited); }

// Inside EnterCore. `fd` is open on the WAL at `path`.
[[nodiscard]] core::Errno LimitReads(int fd, const std::string& path,
                                     uint64_t shown_bytes);

// The rest require HasReadLimit(fd).

// Before `fd` is closed.
void ForgetReadLimit(int fd);

// Lowers `*bytes` to what may be read from `at`, or from the descriptor's own
// offset.
[[nodiscard]] core::Errno LimitCount(int fd, std::optional<off_t> at,
                                     size_t* bytes);

// Corrects the size, if `*status` is that of the descriptor's file.
[[nodiscard]] core::Errno LimitSize(int fd, struct stat* status);

// Turns a seek that depends on the file's end into one from its start.
[[nodiscard]] core::Errno LimitSeek(int fd, off_t* offset, int* whence);

// Lifts a descriptor's O_DIRECT while it lives, since the scan's buffers are
// not aligned. Inside EnterCore.
class CachedReads {
 public:
  explicit CachedReads(int fd);
  CachedReads(const CachedReads&) = delete;
  ~CachedReads();

 private:
  const int fd_;
  const int flags_;
};

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_READ_LIMITS_H_
