#include "plugin/preload/paths.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "env/core/crashed/leftover.h"
#include "env/core/format/log_scan.h"
#include "env/core/live/live_table.h"
#include "env/core/wal_writer.h"
#include "plugin/preload/crashed_wals.h"
#include "plugin/preload/host.h"
#include "plugin/preload/readers.h"
#include "plugin/preload/recent_files.h"

namespace prewal::preload {
namespace {

using core::Errno;

// Without guard_readers, nothing else would keep a tail from their readers.
RecentFiles<bool> read_while_empty;

}  // namespace

bool IsWalCall(const char* path) {
  return path != nullptr && core::WalNumber(path) && IsHostCall();
}

const char* PathOf(int fd, PathBuffer* buffer) {
  const int saved_errno = errno;
  ssize_t bytes = -1;
  // As core::LinkTo, but with no allocation.
  for (const char* folder : {"/proc/thread-self/fd/", "/proc/self/fd/"}) {
    char link[40] = {};
    std::to_chars(stpcpy(link, folder), std::end(link), fd);
    if (bytes < 0) bytes = readlink(link, buffer->data(), buffer->size() - 1);
  }
  (*buffer)[std::max<ssize_t>(bytes, 0)] = '\0';
  errno = saved_errno;
  return buffer->data();
}

bool LimitIfLive(struct stat* status) {
  uint64_t size_bytes = core::kNever;
  EnterCore([&] {
    // Also without a tail: stat sees an append before a reader does.
    if (const auto wal = core::FindLive(core::IdOf(*status)))
      size_bytes = wal->ReadableBytes();
    return 0;
  });
  status->st_size = std::min<uint64_t>(status->st_size, size_bytes);
  return size_bytes != core::kNever;
}

Errno CorrectStat(const char* path, struct stat* status) {
  if (LimitIfLive(status) || !core::MayBeMarked(status->st_size)) return 0;
  return EnterCore([&] {
    std::optional<uint64_t> shown_bytes;
    if (Errno error = Settle(path, *status, &shown_bytes)) return error;
    if (stat(path, status) != 0) return errno;
    if (shown_bytes) status->st_size = static_cast<off_t>(*shown_bytes);
    return 0;
  });
}

Errno PrepareToOpen(const char* path, int flags, int* stand_in_fd) {
  if ((flags & O_PATH) != 0) return 0;
  return EnterCore([&] {
    if ((flags & O_CREAT) != 0) {
      if (Errno error = core::CutHiddenTears(path, Sink())) return error;
    }
    struct stat status {};
    if (stat(path, &status) != 0) return 0;
    const core::FileId id = core::IdOf(status);
    const auto wal = core::FindLive(id);
    if (wal && (*stand_in_fd = OpenStandIn(wal, path, flags)) >= 0) return 0;
    const bool appends = (flags & (O_APPEND | O_TRUNC)) == O_APPEND;
    if (options().guard_readers && !core::MayBeMarked(status.st_size)) {
      return appends ? RefuseIfTorn(path, status) : 0;
    }
    if (status.st_size == 0 && (flags & O_ACCMODE) == O_RDONLY) {
      read_while_empty.Add(id, true);
    }
    if (wal) {
      // The open will break its lease, if it has one.
      return options().guard_readers ? 0 : wal->Seal(core::Reason::kSealed);
    }
    std::optional<uint64_t> shown_bytes;
    if ((flags & O_TRUNC) != 0) return 0;
    if (Errno error = Settle(path, status, &shown_bytes)) return error;
    if (!shown_bytes) return appends ? RefuseIfTorn(path, status) : 0;
    // Appends would land behind the tail. Both engines then start a new WAL.
    if ((flags & O_ACCMODE) != O_RDONLY) return EBUSY;
    return CopyStart(path, *shown_bytes, flags, stand_in_fd);
  });
}

Errno PrepareToName(const char* path, const char* new_path) {
  return EnterCore([&] {
    if (Errno error = core::SealIfLive(path, core::Reason::kSealed))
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
  return read_while_empty.Find(id).has_value();
}

}  // namespace prewal::preload
