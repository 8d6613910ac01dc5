#include "plugin/preload/paths.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>

#include "env/core/crashed/leftover.h"
#include "env/core/live/live_table.h"
#include "env/core/os/lease.h"
#include "env/core/os/lease_holder.h"
#include "env/core/wal_writer.h"
#include "plugin/preload/file_set.h"
#include "plugin/preload/host.h"

namespace prewal::preload {
namespace {

using core::Errno;
using core::kBlockBytes;

// Held while a crashed WAL is judged and sealed.
std::mutex settle_mutex;

__attribute__((constructor)) void WatchForks() {
  pthread_atfork(nullptr, nullptr, [] { new (&settle_mutex) std::mutex; });
}

// Those that we have shown as ending inside a record.
FileSet torn_logs;

// Without guard_readers, nothing else would keep a tail from their readers.
FileSet read_while_empty;

// Other programs preallocate files with such names too. This one is an engine's
// if it lies in a database, or if one of its first blocks starts with a
// fragment.
Errno IsEngineLog(int fd, const std::string& path, bool* result) {
  *result = access((core::ParentOf(path) + "CURRENT").c_str(), F_OK) == 0 &&
            access((core::ParentOf(path) + "LOCK").c_str(), F_OK) == 0;
  std::string block(kBlockBytes, '\0');
  for (uint64_t offset = 0; !*result && offset < core::kMaxUnsyncedBytes;
       offset += kBlockBytes) {
    size_t bytes = 0;
    if (Errno error =
            core::ReadAt(fd, offset, block.size(), block.data(), &bytes)) {
      return error;
    }
    *result = core::StartsWithValidFragment({block.data(), bytes});
  }
  return 0;
}

// Sets `*scan` if the file has a tail to hide.
Errno FindTail(int fd, const std::string& path,
               std::optional<core::LogScan>* scan) {
  struct stat status {};
  bool is_marked = false;
  bool is_engines = false;
  Errno error = core::StatOf(fd, &status);
  if (error == 0) error = core::IsMarked(fd, status.st_size, &is_marked);
  if (error == 0 && is_marked) error = IsEngineLog(fd, path, &is_engines);
  if (error == 0 && is_engines) error = core::JudgeLeftover(fd, path, scan);
  if (*scan && (*scan)->ShownBytes() == (*scan)->file_bytes) scan->reset();
  return error;
}

bool SealInPlace(const std::string& path) {
  core::ScopedFd file;
  if (file.Open(path, O_RDWR) != 0 ||
      core::TakeLease(file.get(), gettid()) != 0) {
    return false;
  }
  // Openers wait until we are done; there is no need to hear of them.
  fcntl(file.get(), F_SETOWN, 0);
  std::optional<core::LogScan> scan;
  const bool is_sealed =
      FindTail(file.get(), path, &scan) == 0 &&
      (!scan || core::CutLog(file.get(), path, *scan, scan->ShownBytes()) == 0);
  // A child that was forked meanwhile would keep it beyond our close.
  core::ReleaseLease(file.get());
  return is_sealed;
}

// Sets `*shown_bytes` if the file at `path` keeps a tail that must be hidden.
Errno Settle(const std::string& path, const struct stat& status,
             std::optional<uint64_t>* shown_bytes) {
  if (!S_ISREG(status.st_mode) || !core::MayBeMarked(status.st_size)) return 0;
  // A lock of this process is then libprewal.so's lease, or the host's own.
  const std::lock_guard lock(settle_mutex);
  if (core::IsLockedByThisProcess(path)) return 0;
  std::optional<core::LogScan> scan;
  {
    // Opening it makes a writer in another process trim it.
    core::ScopedFd file;
    if (Errno error = file.Open(path, O_RDONLY)) {
      return error == EACCES || error == EPERM || error == ENOENT ? 0 : error;
    }
    if (Errno error = FindTail(file.get(), path, &scan)) return error;
  }
  if (!scan) return 0;
  if (scan->record_end != scan->ShownBytes()) {
    torn_logs.Add(core::IdOf(status), scan->ShownBytes());
  }
  if (!SealInPlace(path)) *shown_bytes = scan->ShownBytes();
  core::Directory::Containing(path)->DeliverNotes(Sink());
  return 0;
}

Errno CopyStart(const std::string& path, uint64_t bytes, int flags,
                int* copy_fd) {
  core::ScopedFd file;
  if (Errno error = file.Open(path, O_RDONLY)) return error;
  core::ScopedFd copy(
      memfd_create("prewal", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
  if (copy.get() < 0) return errno;
  for (ssize_t sent = 1; bytes > 0 && sent > 0; bytes -= sent) {
    if (Errno error = core::Retry([&] {
          return sent = sendfile(copy.get(), file.get(), nullptr, bytes);
        })) {
      return error;
    }
  }
  lseek(copy.get(), 0, SEEK_SET);
  *copy_fd = copy.Release();
  return 0;
}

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
      return (flags & O_APPEND) != 0 && torn_logs.Contains(id, size_bytes);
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
  if (core::LiveIn(*core::Directory::Containing(path)).empty()) return 0;
  return core::ForwardNewWal(path, reason, Sink());
}

bool WasReadWhileEmpty(const core::FileId& id) {
  return read_while_empty.Contains(id, 0);
}

}  // namespace prewal::preload
