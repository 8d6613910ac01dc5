#include "tools/trim/trim.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "env/core/crashed/cut.h"
#include "env/core/crashed/leftover.h"
#include "env/core/os/names.h"
#include "env/core/os/paths.h"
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
    Trimmed& step =
        plan.emplace_back(Trimmed{wal, wal.path, wal.scan.file_bytes});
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

// An interrupted run may have cut the file but not synced it.
void Sync(const std::string& path) {
  core::ScopedFd file;
  Check(file.Open(path, O_RDONLY | O_NONBLOCK), "read", path);
  Check(core::SyncFile(file.get(), core::SyncKind::kData), "sync", path);
}

// A dry run must not keep the database from starting.
DatabaseLock LockToTrim(const std::string& directory, TrimMode mode) {
  DatabaseLock lock(directory, DatabaseLock::Intent::kTake);
  if (const auto holder =
          mode == TrimMode::kDryRun ? lock.Holder() : lock.Take()) {
    throw Failure(ExitCode::kInUse, directory + " is in use by " +
                                        ProcessName(*holder) +
                                        "; nothing was changed");
  }
  return lock;
}

// Root must not be led elsewhere by a link that has replaced the directory
// since the search.
void RequireInside(const FoundDirectory& directory, const Wal& wal) {
  const std::string name(core::NameOf(wal.path));
  struct stat status {};
  if (fstatat(directory.fd.get(), name.c_str(), &status, 0) != 0 ||
      core::IdOf(status) != core::IdOf(wal.status)) {
    throw Failure(ExitCode::kInUse, wal.path + " changed while it was read");
  }
}

std::vector<Trimmed> CheckedPlan(const FoundDirectory& directory,
                                 const std::vector<Wal>& wals,
                                 const DatabaseLock& lock) {
  std::vector<Trimmed> plan = Plan(wals);
  for (Trimmed& step : plan) {
    RequireInside(directory, step.wal);
    if (step.IsCut()) OpenToCut(step, lock);
    step.has_draft = HasDraft(step.wal, lock);
  }
  return plan;
}

// A database that began as a checkpoint shares WALs with its source by hard
// links. Such a file is cut once, where the longest of its plans ends, so that
// no database loses the sign of a gap.
void AgreeOnSharedFiles(std::vector<TrimmedDatabase>* databases) {
  std::map<core::FileId, uint64_t> sizes;
  for (const TrimmedDatabase& database : *databases) {
    for (const Trimmed& step : database.wals) {
      uint64_t& size_bytes = sizes[core::IdOf(step.wal.status)];
      size_bytes = std::max(size_bytes, step.new_size_bytes);
    }
  }
  std::map<core::FileId, std::string> first_names;
  for (TrimmedDatabase& database : *databases) {
    for (Trimmed& step : database.wals) {
      const core::FileId id = core::IdOf(step.wal.status);
      if (step.new_size_bytes < sizes.at(id)) step.wal.scan.is_newest = false;
      step.new_size_bytes = sizes.at(id);
      step.cut_path = first_names.emplace(id, step.wal.path).first->second;
    }
  }
}

bool CutsSharedFile(const std::vector<TrimmedDatabase>& databases) {
  for (const TrimmedDatabase& database : databases) {
    for (const Trimmed& step : database.wals) {
      if (step.IsCut() && step.wal.status.st_nlink > 1) return true;
    }
  }
  return false;
}

void CarryOut(const std::vector<Trimmed>& plan, const DatabaseLock& lock) {
  // These go first, since their room may be needed for a copy.
  for (const Trimmed& step : plan) {
    if (!step.has_draft) continue;
    Sync(step.wal.path);
    const std::string draft = core::DraftOf(step.wal.path);
    Check(core::RemoveDraft(draft), "remove", draft);
  }
  for (const Trimmed& step : InCuttingOrder(plan)) {
    if (step.IsCut() && step.cut_path == step.wal.path) {
      Cut(step, lock);
    } else if (step.wal.kind == Wal::Kind::kLog) {
      Sync(step.wal.path);
    }
  }
}

}  // namespace

std::string Trimmed::CopyPath() const {
  if (wal.scan.data_end <= new_size_bytes) return "";
  return core::CutCopyPath(cut_path, new_size_bytes);
}

TrimResult TrimDirectory(const std::string& directory, TrimMode mode) {
  struct stat status {};
  const core::Errno error =
      core::Retry([&] { return stat(directory.c_str(), &status); });
  if (error == ENOENT) return {};
  Check(error, "read", directory);
  if (!S_ISDIR(status.st_mode)) {
    throw Failure(ExitCode::kFailed, directory + " is not a directory");
  }

  Findings found = FindDatabases(directory);
  if (!found.blind_spot.empty()) {
    throw Failure(ExitCode::kFailed,
                  found.blind_spot +
                      "; nothing was changed; name each database's directory");
  }
  // A database's lock also guards its separate wal_dir, so all come first.
  std::vector<DatabaseLock> locks;
  locks.reserve(found.directories.size());
  for (const FoundDirectory& each : found.directories) {
    locks.push_back(LockToTrim(each.path, mode));
  }
  TrimResult result = {true, {}, {}};
  std::vector<const DatabaseLock*> database_locks;
  for (size_t i = 0; i < locks.size(); ++i) {
    const FoundDirectory& each = found.directories[i];
    if (!each.holds_wals) continue;
    const std::vector<Wal> wals =
        SurveyDirectory(each, each.writer, &result.left_alone);
    if (wals.empty()) continue;
    result.databases.push_back({each.path, CheckedPlan(each, wals, locks[i])});
    database_locks.push_back(&locks[i]);
  }
  AgreeOnSharedFiles(&result.databases);
  if (mode == TrimMode::kCut) {
    for (size_t i = 0; i < database_locks.size(); ++i) {
      CarryOut(result.databases[i].wals, *database_locks[i]);
    }
    // A copy that looked padded may have lost its padding through a hard link.
    if (!found.left_alone.empty() && CutsSharedFile(result.databases)) {
      found.directories.clear();
      try {
        found = FindDatabases(directory);
      } catch (const Failure&) {
        // The cuts are done, and their report matters more.
      }
    }
  }
  result.left_alone.insert(result.left_alone.begin(), found.left_alone.begin(),
                           found.left_alone.end());
  return result;
}

}  // namespace prewal::tools
