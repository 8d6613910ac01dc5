#include "plugin/preload/crashed_wals.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "env/core/crashed/leftover.h"
#include "env/core/os/lease.h"
#include "env/core/os/lease_holder.h"
#include "env/core/report/directory.h"
#include "plugin/preload/databases.h"
#include "plugin/preload/host.h"
#include "plugin/preload/recent_files.h"

namespace prewal::preload {
namespace {

using core::Errno;
using core::kBlockBytes;

RecentFiles<struct stat> originals_of_copies;

// One thread at a time settles a file. No lock is held meanwhile: its open may
// wait for a stopped writer's lease, which must hold up no other file.
class Turn {
 public:
  explicit Turn(const core::FileId& id) : claim_(getpid(), id) {
    while (!TryClaim()) usleep(1000);
  }
  Turn(const Turn&) = delete;
  ~Turn() {
    const core::MutexLock lock(&core::table_mutex);
    Claims().erase(claim_);
  }

 private:
  // With the process, so that a forked child does not wait for its parent's.
  using Claim = std::pair<pid_t, core::FileId>;

  static std::set<Claim>& Claims() PREWAL_REQUIRES(core::table_mutex) {
    static auto* const claims = new std::set<Claim>;
    return *claims;
  }

  bool TryClaim() {
    const core::MutexLock lock(&core::table_mutex);
    return Claims().insert(claim_).second;
  }

  const Claim claim_;
};

// Other programs preallocate files with such names too. This one is an engine's
// if it lies in a database or its wal_dir, or if one of its first blocks starts
// with a fragment.
Errno IsEngineLog(int fd, const std::string& path, bool* result) {
  *result = LiesInDatabase(path);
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
  *result = *result || LiesInWalDir(path);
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
      core::TakeLease(file.get(), core::ThreadId()) != 0) {
    return false;
  }
  // Openers wait until we are done; there is no need to hear of them.
  fcntl(file.get(), F_SETOWN, 0);
  std::optional<core::LogScan> scan;
  const bool is_sealed =
      FindTail(file.get(), path, &scan) == 0 &&
      (!scan || core::CutLeftover(file.get(), path, *scan) == 0);
  // A child that was forked meanwhile would keep it beyond our close.
  core::ReleaseLease(file.get());
  return is_sealed;
}

}  // namespace

Errno Settle(const std::string& path, const struct stat& status,
             std::optional<uint64_t>* shown_bytes) {
  if (!S_ISREG(status.st_mode) || !core::MayBeMarked(status.st_size)) return 0;
  const Turn turn(core::IdOf(status));
  // A lock of this process is then libprewal.so's lease, or the host's own.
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
  if (!SealInPlace(path)) *shown_bytes = scan->ShownBytes();
  core::Directory::Containing(path)->DeliverNotes(Sink());
  return 0;
}

Errno CopyStart(const std::string& path, uint64_t bytes, int flags,
                int* copy_fd) {
  if (Errno error = core::CheckSizeLimit(bytes)) return error;
  core::ScopedFd file;
  if (Errno error = file.Open(path, O_RDONLY)) return error;
  core::ScopedFd copy(static_cast<int>(syscall(
      SYS_memfd_create, "prewal", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0)));
  if (copy.get() < 0) return errno;
  for (ssize_t sent = 1; bytes > 0 && sent > 0; bytes -= sent) {
    if (Errno error = core::Retry([&] {
          return sent = sendfile(copy.get(), file.get(), nullptr, bytes);
        })) {
      return error;
    }
  }
  struct stat original {};
  struct stat status {};
  if (Errno error = core::StatOf(file.get(), &original)) return error;
  if (Errno error = core::StatOf(copy.get(), &status)) return error;
  original.st_size = status.st_size;
  originals_of_copies.Add(core::IdOf(status), original);
  lseek(copy.get(), 0, SEEK_SET);
  *copy_fd = copy.Release();
  return 0;
}

void PassOffCopy(struct stat* status) {
  if (status->st_nlink != 0 || !IsHostCall() ||
      core::Mutex::IsAnyHeldByThisThread())
    return;
  *status = originals_of_copies.Find(core::IdOf(*status)).value_or(*status);
}

Errno RefuseIfTorn(const std::string& path, const struct stat& status) {
  // If it cannot be read, the open itself has the last word.
  bool is_torn = false;
  const bool is_judged = S_ISREG(status.st_mode) && LiesInDatabase(path) &&
                         !core::IsLockedByThisProcess(path) &&
                         core::EndsInTornRecord(path, &is_torn) == 0;
  return is_judged && is_torn ? EBADMSG : 0;
}

}  // namespace prewal::preload
