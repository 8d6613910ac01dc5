#include "tools/trim/trim.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "env/core/crashed/cut.h"
#include "env/core/crashed/leftover.h"
#include "env/core/os/names.h"
#include "tools/common/failure.h"
#include "tools/common/in_use.h"

namespace prewal::tools {
namespace {

void Refuse(const Wal& wal, ExitCode exit_code) {
  throw Failure(exit_code,
                wal.path + " is " + Describe(wal) + "; nothing was changed");
}

// Throws if a WAL is live, or else if one is corrupt.
std::vector<Trimmed> Plan(const std::vector<Wal>& wals) {
  for (const Wal& wal : wals) {
    if (wal.kind == Wal::Kind::kLive) Refuse(wal, ExitCode::kInUse);
  }
  for (const Wal& wal : wals) {
    if (wal.Is(core::Verdict::kCorrupt)) Refuse(wal, ExitCode::kCorrupt);
  }
  std::vector<Trimmed> plan;
  for (const Wal& wal : wals) {
    Trimmed& step = plan.emplace_back(Trimmed{wal, wal.scan.file_bytes});
    if (wal.Is(core::Verdict::kTorn)) {
      Check(core::IsNewest(wal.path, &step.wal.scan.is_newest),
            "read the WALs after", wal.path);
    }
    if (wal.kind == Wal::Kind::kLog)
      step.new_size_bytes = step.wal.scan.KeptBytes(core::Cutter::kTrimCommand);
  }
  return plan;
}

// On a full disk, one WAL's zeros may be the room for another's copy. So those
// that need no copy go first, and then those with the most zeros.
std::vector<Trimmed> InCuttingOrder(std::vector<Trimmed> plan) {
  const auto rank = [](const Trimmed& step) {
    return std::pair(step.CopyPath().empty(),
                     step.wal.scan.file_bytes - step.wal.scan.data_end);
  };
  std::stable_sort(plan.begin(), plan.end(), [&](const auto& a, const auto& b) {
    return rank(a) > rank(b);
  });
  return plan;
}

bool IsUnchanged(const struct stat& before, const struct stat& now) {
  return core::IdOf(before) == core::IdOf(now) &&
         before.st_size == now.st_size &&
         before.st_mtim.tv_sec == now.st_mtim.tv_sec &&
         before.st_mtim.tv_nsec == now.st_mtim.tv_nsec;
}

// Opens the WAL, if nothing stands in the way of cutting it.
core::ScopedFd OpenToCut(const Trimmed& step, const DatabaseLock& lock) {
  const Wal& wal = step.wal;
  struct stat status {};
  // Root must not be led to cut a file somewhere else.
  if (lstat(wal.path.c_str(), &status) == 0 && S_ISLNK(status.st_mode)) {
    throw Failure(ExitCode::kFailed, wal.path + " is a symbolic link");
  }
  core::ScopedFd file;
  Check(file.Open(wal.path, O_RDWR | O_NONBLOCK | O_NOFOLLOW), "write",
        wal.path);
  if (!lock.exists() && !wal.writers_ruled_out) {
    throw Failure(ExitCode::kFailed,
                  "cannot tell whether " + wal.path +
                      " is in use: there is no LOCK beside it, and only its "
                      "owner or root can check it, on a local file system");
  }
  Check(core::StatOf(file.get(), &status), "read", wal.path);
  if (!IsUnchanged(wal.status, status)) {
    throw Failure(ExitCode::kInUse, wal.path + " changed while it was read");
  }
  if (!step.CopyPath().empty() &&
      faccessat(AT_FDCWD, core::ParentOf(wal.path).c_str(), W_OK, AT_EACCESS) !=
          0) {
    const core::Errno error = errno;
    Check(error, "create", step.CopyPath());
  }
  return file;
}

void Cut(const Trimmed& step, const DatabaseLock& lock) {
  const core::ScopedFd file = OpenToCut(step, lock);
  Check(core::CutLog(file.get(), step.wal.path, step.wal.scan,
                     step.new_size_bytes),
        "truncate", step.wal.path);
}

// The WAL's name always leads to a file with every acknowledged write, so the
// other file of a move can go. Without the WAL, it might be the only copy.
bool HasDraft(const Wal& wal, const DatabaseLock& lock) {
  struct stat status {};
  return (lock.exists() || wal.writers_ruled_out) &&
         lstat(core::DraftOf(wal.path).c_str(), &status) == 0 &&
         S_ISREG(status.st_mode) &&
         core::IdOf(status) != core::IdOf(wal.status);
}

// A killed writer may have exchanged the two names in memory alone. A power cut
// that kept only the removal would then take the WAL.
void RemoveDraft(const Wal& wal) {
  const std::string parent = core::ParentOf(wal.path);
  core::ScopedFd directory;
  Check(directory.Open(parent, O_RDONLY | O_DIRECTORY), "read", parent);
  Check(core::SyncFile(directory.get(), core::SyncKind::kDataAndMetadata),
        "sync", parent);
  const std::string path = core::DraftOf(wal.path);
  Check(core::Retry([&] { return unlink(path.c_str()); }), "remove", path);
}

// An interrupted run may have cut the file but not synced it.
void Sync(const std::string& path) {
  core::ScopedFd file;
  Check(file.Open(path, O_RDONLY | O_NONBLOCK), "read", path);
  Check(core::SyncFile(file.get(), core::SyncKind::kData), "sync", path);
}

}  // namespace

std::string Trimmed::CopyPath() const {
  if (wal.scan.data_end <= new_size_bytes) return "";
  return core::CutCopyPath(wal.path, new_size_bytes);
}

std::vector<Trimmed> TrimDirectory(const std::string& directory,
                                   TrimMode mode) {
  struct stat status {};
  const core::Errno error =
      core::Retry([&] { return stat(directory.c_str(), &status); });
  if (error == ENOENT) return {};
  Check(error, "read", directory);
  if (!S_ISDIR(status.st_mode)) {
    throw Failure(ExitCode::kFailed, directory + " is not a directory");
  }

  // A dry run must not keep the database from starting.
  const DatabaseLock lock(directory, DatabaseLock::Intent::kTake);
  if (const auto holder =
          mode == TrimMode::kDryRun ? lock.Holder() : lock.Take()) {
    throw Failure(ExitCode::kInUse, directory + " is in use by " +
                                        ProcessName(*holder) +
                                        "; nothing was changed");
  }
  std::vector<Trimmed> plan =
      Plan(SurveyDirectory(directory, VisibleWriter(directory)));
  for (Trimmed& step : plan) {
    if (step.IsCut()) OpenToCut(step, lock);
    step.has_draft = HasDraft(step.wal, lock);
  }
  if (mode == TrimMode::kDryRun) return plan;

  // These go first, since their room may be needed for a copy.
  for (const Trimmed& step : plan) {
    if (!step.has_draft) continue;
    Sync(step.wal.path);
    RemoveDraft(step.wal);
  }
  for (const Trimmed& step : InCuttingOrder(plan)) {
    if (step.IsCut()) {
      Cut(step, lock);
    } else if (step.wal.kind == Wal::Kind::kLog) {
      Sync(step.wal.path);
    }
  }
  return plan;
}

}  // namespace prewal::tools
