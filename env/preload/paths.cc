#include "env/preload/paths.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <deque>

#include "env/core/live/live_table.h"
#include "env/core/os/paths.h"
#include "env/core/wal_reader.h"
#include "env/core/wal_writer.h"
#include "env/preload/crashed_wals.h"
#include "env/preload/host.h"
#include "env/preload/mirrors.h"

namespace prewal::preload {
namespace {

using core::Errno;

// The last empty files that this process has opened to read. Without
// guard_readers, nothing else would keep padding from those readers.
constexpr size_t kMaxReadWhileEmpty = 256;
std::deque<core::FileId>& ReadWhileEmpty() PREWAL_REQUIRES(core::table_mutex) {
  static auto* const files = new std::deque<core::FileId>;
  return *files;
}

}  // namespace

bool IsWalCall(const char* path) {
  return path != nullptr && core::WalNumber(path) && IsHostCall();
}

const char* PathOf(int fd, PathBuffer* buffer) {
  const int saved_errno = errno;
  ssize_t bytes = -1;
  // core::ProcFdPath would allocate.
  for (const char* folder : {"/proc/thread-self/fd/", "/proc/self/fd/"}) {
    char link[40] = {};
    std::to_chars(stpcpy(link, folder), std::end(link), fd);
    if (bytes < 0) bytes = readlink(link, buffer->data(), buffer->size() - 1);
  }
  (*buffer)[std::max<ssize_t>(bytes, 0)] = '\0';
  errno = saved_errno;
  return buffer->data();
}

Errno LimitIfLive(struct stat* status, bool* is_live) {
  return EnterCore([&] { return core::LimitIfLive(status, is_live); });
}

Errno CorrectStat(const char* path, struct stat* status) {
  bool is_live = false;
  const Errno error = LimitIfLive(status, &is_live);
  if (error != 0 || is_live) return error;
  return EnterCore([&] { return HidePaddingFromStat(path, status); });
}

Errno PrepareToOpen(const char* path, int flags, int* fd) {
  if ((flags & O_PATH) != 0) return 0;
  const bool only_reads = (flags & O_ACCMODE) == O_RDONLY;
  return EnterCore([&] {
    if ((flags & O_CREAT) != 0 && !only_reads) {
      if (Errno error = CutBeforeCreating(path)) return error;
    }
    struct stat status {};
    if (stat(path, &status) != 0) return 0;
    const auto wal = core::FindLive(core::IdOf(status));
    if (wal && (*fd = OpenMirror(wal.get(), flags)) >= 0) return 0;
    if (!options().guard_readers && status.st_size == 0 && only_reads) {
      const core::MutexLock lock(&core::table_mutex);
      ReadWhileEmpty().push_front(core::IdOf(status));
      if (ReadWhileEmpty().size() > kMaxReadWhileEmpty)
        ReadWhileEmpty().pop_back();
    }
    if (wal) {
      // With guard_readers, the WAL notices a reader by itself. A second writer
      // must not be left with a file that the WAL then moves away from.
      const bool is_noticed =
          options().guard_readers && only_reads && (flags & O_TRUNC) == 0;
      return is_noticed ? 0 : wal->Seal(core::Reason::kOtherUse);
    }
    if ((flags & O_TRUNC) != 0) return 0;
    return only_reads ? OpenWithPaddingHidden(path, status, flags, fd)
                      : CutBeforeWriting(path, status, (flags & O_APPEND) != 0);
  });
}

Errno PrepareToName(const char* path, const char* new_path) {
  return EnterCore([&] {
    if (Errno error = core::SealIfLive(path, core::Reason::kOtherUse))
      return error;
    const bool recycles = new_path != nullptr && core::WalNumber(new_path) &&
                          core::ParentOf(path) == core::ParentOf(new_path);
    return recycles ? ForwardWal(new_path, core::Reason::kRecycled) : 0;
  });
}

Errno ForwardWal(const std::string& path, core::Reason reason) {
  if (!core::Directory::Containing(path)->is_open()) return 0;
  return core::ForwardNewWal(path, reason, Sink());
}

bool WasReadWhileEmpty(const core::FileId& id) {
  const core::MutexLock lock(&core::table_mutex);
  return std::count(ReadWhileEmpty().begin(), ReadWhileEmpty().end(), id) > 0;
}

}  // namespace prewal::preload
