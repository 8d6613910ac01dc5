#include "env/preload/crashed_wals.h"

#include <fcntl.h>

#include <optional>
#include <set>
#include <vector>

#include "env/core/crashed/leftover.h"
#include "env/core/os/paths.h"
#include "env/core/report/directory.h"
#include "env/preload/databases.h"
#include "env/preload/host.h"
#include "env/preload/locks.h"
#include "env/preload/read_limits.h"

namespace prewal::preload {
namespace {

using core::Errno;
using core::kBlockBytes;

// The directories in which this process has hidden padding that is not yet cut.
std::set<std::string>& UncutDirectories() PREWAL_REQUIRES(core::table_mutex) {
  static auto* const directories = new std::set<std::string>;
  return *directories;
}

// Such a file is libprewal.so's live WAL, or one of the host's own. Closing a
// descriptor of it would release the host's lock.
bool IsInUseHere(const struct stat& status) {
  const OwnUse use = OwnUseOf(core::IdOf(status)).value_or(OwnUse());
  return use.writes || use.locks;
}

// Does not open the file: that would make a live writer move its WAL.
bool MayBeCrashed(const std::string& path, const struct stat& status) {
  return S_ISREG(status.st_mode) && core::MayBeMarked(status.st_size) &&
         !IsInUseHere(status) && OwnerOfWal(path) != Owner::kAnotherProcess;
}

// Other programs preallocate files with such names too. This one is an engine's
// if it lies in a database or its wal_dir, or if one of its first blocks starts
// with a fragment.
Errno IsEngineLog(int fd, const std::string& path, bool* result) {
  *result = LiesInDatabase(path);
  for (uint64_t offset = 0; !*result && offset < core::kMaxUnsyncedBytes;
       offset += kBlockBytes) {
    if (Errno error = core::HasFragmentAt(fd, offset, result)) return error;
  }
  *result = *result || LiesInWalDir(path);
  return 0;
}

// Sets `*shown_bytes` if the file has padding to hide.
Errno FindPadding(int fd, const std::string& path,
                  std::optional<uint64_t>* shown_bytes) {
  const CachedReads cached_reads(fd);
  struct stat status {};
  bool is_marked = false;
  bool is_engines = false;
  std::optional<core::LogScan> scan;
  Errno error = core::StatOf(fd, &status);
  if (error == 0) error = core::IsMarked(fd, status.st_size, &is_marked);
  if (error == 0 && is_marked) error = IsEngineLog(fd, path, &is_engines);
  if (error == 0 && is_engines) error = core::JudgeLeftover(fd, path, &scan);
  if (error != 0 || !scan || scan->ShownBytes() == scan->file_bytes) {
    return error;
  }
  *shown_bytes = scan->ShownBytes();
  const std::string directory = core::Resolved(core::ParentOf(path));
  const core::MutexLock lock(&core::table_mutex);
  UncutDirectories().insert(directory);
  return 0;
}

// The same by its path. A file that cannot be read is shown as it is.
Errno FindPadding(const std::string& path, const struct stat& status,
                  std::optional<uint64_t>* shown_bytes) {
  if (!MayBeCrashed(path, status)) return 0;
  core::ScopedFd file;
  if (Errno error = file.Open(path, O_RDONLY)) {
    return error == EACCES || error == EPERM || error == ENOENT ? 0 : error;
  }
  return FindPadding(file.get(), path, shown_bytes);
}

// False if the file cannot be read: the open itself then succeeds or fails.
bool EndsInDamage(const std::string& path, const struct stat& status) {
  bool is_torn = false;
  return S_ISREG(status.st_mode) && LiesInDatabase(path) &&
         !IsInUseHere(status) && core::EndsInTornRecord(path, &is_torn) == 0 &&
         is_torn;
}

bool IsLeftover(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && MayBeCrashed(path, status);
}

}  // namespace

Errno HidePaddingFromStat(const std::string& path, struct stat* status) {
  std::optional<uint64_t> shown_bytes;
  if (Errno error = FindPadding(path, *status, &shown_bytes)) return error;
  // A writer may have removed its padding since the caller's stat.
  if (stat(path.c_str(), status) != 0) return errno;
  if (shown_bytes) status->st_size = static_cast<off_t>(*shown_bytes);
  return 0;
}

Errno OpenWithPaddingHidden(const std::string& path, const struct stat& status,
                            int flags, int* fd) {
  if (!MayBeCrashed(path, status)) return 0;
  core::ScopedFd file(open(path.c_str(), flags, 0));
  if (file.get() < 0) return errno;
  std::optional<uint64_t> shown_bytes;
  Errno error = FindPadding(file.get(), path, &shown_bytes);
  if (error == 0 && shown_bytes) {
    error = LimitReads(file.get(), path, *shown_bytes);
  }
  if (error == 0) *fd = file.Release();
  return error;
}

Errno CutBeforeWriting(const std::string& path, const struct stat& status,
                       bool appends) {
  std::optional<uint64_t> shown_bytes;
  if (Errno error = FindPadding(path, status, &shown_bytes)) return error;
  if (shown_bytes) {
    if (OwnerOfWal(path) != Owner::kThisProcess) return appends ? EBUSY : 0;
    const Errno error = core::TrimLeftover(path);
    core::Directory::Containing(path)->DeliverNotes(Sink());
    if (error != 0) return error;
  }
  return appends && EndsInDamage(path, status) ? EBADMSG : 0;
}

Errno CutBeforeCreating(const std::string& path) {
  const std::string directory = core::Resolved(core::ParentOf(path));
  {
    const core::MutexLock lock(&core::table_mutex);
    if (UncutDirectories().count(directory) == 0) return 0;
  }
  // If the owner is unknown, this process is taken for the engine, which must
  // not begin a newer WAL while an older one is torn.
  const Owner owner = OwnerOfWal(path);
  if (owner != Owner::kThisProcess && owner != Owner::kUnknown) return 0;
  if (Errno error = core::CutHiddenTears(path, Sink())) return error;
  const auto reporter = core::Directory::Containing(path);
  const bool is_complete = core::TrimLeftovers(reporter.get(), IsLeftover);
  reporter->DeliverNotes(Sink());
  if (is_complete) {
    const core::MutexLock lock(&core::table_mutex);
    UncutDirectories().erase(directory);
  }
  return 0;
}

}  // namespace prewal::preload
