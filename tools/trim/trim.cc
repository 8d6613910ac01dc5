#include "tools/trim/trim.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "env/core/crashed/cut.h"
#include "env/core/os/names.h"
#include "tools/common/failure.h"
#include "tools/common/in_use.h"

namespace prewal::tools {
namespace {

void RefuseAny(const std::vector<Wal>& wals, State state, ExitCode exit_code) {
  for (const Wal& wal : wals) {
    if (wal.state != state) continue;
    throw Failure(exit_code,
                  wal.path + " is " + Describe(wal) + "; nothing was changed");
  }
}

uint64_t NewSize(const Wal& wal, bool records_follow) {
  if (wal.state == State::kRecycled || wal.state == State::kUnknownFormat ||
      wal.state == State::kNotALog) {
    return wal.scan.file_bytes;
  }
  if (!records_follow) return wal.scan.record_end;
  // An older WAL must go on looking torn, or replay would cross the gap.
  return wal.lost_its_end ? wal.scan.damage_offset + 1 : wal.scan.ShownBytes();
}

// The log ends in the last WAL that has a whole record. No cut changes which
// one that is, whereas a WAL that merely has bytes can be cut to none, and a
// second run would then treat the one before it differently.
std::vector<Trimmed> Plan(const std::vector<Wal>& wals) {
  std::vector<Trimmed> plan(wals.size());
  bool records_follow = false;
  for (size_t i = wals.size(); i-- > 0;) {
    const Wal& wal = wals[i];
    plan[i].wal = wal;
    plan[i].precedes_gap = records_follow && wal.state == State::kTorn;
    plan[i].new_size_bytes = NewSize(wal, records_follow);
    records_follow = records_follow || wal.scan.records > 0 ||
                     wal.state == State::kUnknownFormat;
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
// other file of a move is spare. Without the WAL, it might be the only one.
bool HasSpareFile(const Wal& wal, const DatabaseLock& lock) {
  struct stat status {};
  return (lock.exists() || wal.writers_ruled_out) &&
         lstat(core::DraftOf(wal.path).c_str(), &status) == 0 &&
         S_ISREG(status.st_mode) &&
         core::IdOf(status) != core::IdOf(wal.status);
}

// A killed writer may have exchanged the two names in memory alone. A power cut
// that kept only the removal would then take the WAL.
void RemoveSpareFile(const Wal& wal) {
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
  const std::vector<Wal> wals =
      SurveyDirectory(directory, VisibleWriter(directory));
  RefuseAny(wals, State::kLive, ExitCode::kInUse);
  RefuseAny(wals, State::kCorrupt, ExitCode::kCorrupt);
  std::vector<Trimmed> plan = Plan(wals);
  for (Trimmed& step : plan) {
    if (step.IsCut()) OpenToCut(step, lock);
    step.has_spare_file = HasSpareFile(step.wal, lock);
  }
  if (mode == TrimMode::kDryRun) return plan;

  // These go first, since their room may be needed for a copy.
  for (const Trimmed& step : plan) {
    if (!step.has_spare_file) continue;
    Sync(step.wal.path);
    RemoveSpareFile(step.wal);
  }
  for (const Trimmed& step : InCuttingOrder(plan)) {
    if (step.IsCut()) {
      Cut(step, lock);
    } else if (step.wal.state != State::kNotALog) {
      Sync(step.wal.path);
    }
  }
  return plan;
}

}  // namespace prewal::tools
