#include "plugin/preload/paths.h"

#include <fcntl.h>

#include <algorithm>

#include "env/core/format/log_scan.h"
#include "env/core/live/live_table.h"
#include "env/core/wal_writer.h"
#include "plugin/preload/crashed_wals.h"
#include "plugin/preload/file_set.h"
#include "plugin/preload/host.h"

namespace prewal::preload {
namespace {

using core::Errno;

// Without guard_readers, nothing else would keep a tail from their readers.
FileSet read_while_empty;

}  // namespace

bool IsWalCall(const char* path) {
  return path != nullptr && core::WalNumber(path) && IsHostCall();
}

Errno CorrectStat(const char* path, struct stat* status) {
  if (!core::MayBeMarked(status->st_size)) return 0;
  return EnterCore([&] {
    if (const auto segment = core::FindLive(core::IdOf(*status))) {
      status->st_size = std::min<off_t>(status->st_size, segment->end());
      return 0;
    }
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
    struct stat status {};
    if (stat(path, &status) != 0) return 0;
    const core::FileId id = core::IdOf(status);
    // Records behind a torn one would be dropped with it. LevelDB starts a new
    // log instead; RocksDB only meant to trim this one.
    const auto refuses_appends = [&](uint64_t size_bytes) {
      return (flags & O_APPEND) != 0 && WasShownTorn(id, size_bytes);
    };
    if (refuses_appends(status.st_size)) return EBADMSG;
    // Nothing is locked or allocated for a file that cannot have a tail.
    if (options().guard_readers && !core::MayBeMarked(status.st_size)) return 0;
    if (status.st_size == 0 && (flags & O_ACCMODE) == O_RDONLY) {
      read_while_empty.Add(id, 0);
    }
    if (const auto segment = core::FindLive(id)) {
      // The open will break its lease, if it has one.
      return options().guard_readers ? 0 : segment->Seal(core::Reason::kSealed);
    }
    std::optional<uint64_t> shown_bytes;
    if ((flags & O_TRUNC) != 0) return 0;
    if (Errno error = Settle(path, status, &shown_bytes)) return error;
    if (!shown_bytes) {
      return stat(path, &status) == 0 && refuses_appends(status.st_size)
                 ? EBADMSG
                 : 0;
    }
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
  return read_while_empty.Contains(id, 0);
}

}  // namespace prewal::preload
