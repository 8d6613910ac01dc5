#include "tests/power_cut/outsider.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "env/core/crashed/leftover.h"
#include "env/core/os/names.h"

namespace prewal::test {

void Outsider::Visit(Event::Kind kind) {
  std::vector<std::string> wals;
  struct stat status {};
  core::ScopedFd file;
  if (core::ListWals(directory_, &wals) != 0 || wals.empty() ||
      stat(wals.back().c_str(), &status) != 0 ||
      file.Open(kind == Event::Kind::kOpenCurrent ? directory_ + "/CURRENT"
                                                  : wals.back(),
                O_RDONLY) != 0 ||
      !core::MayBeMarked(status.st_size)) {
    return;
  }
  path_ = wals.back();
  inode_ = status.st_ino;
  held_.reset();
  if (kind == Event::Kind::kHoldWal) held_ = std::move(file);
}

void Outsider::NoteFeeding() {
  struct stat status {};
  is_fed_ = held_ && fstat(held_->get(), &status) == 0 && status.st_nlink == 0;
}

std::vector<Stage> Outsider::StagesOf(
    const std::vector<CrashedWal>& wals) const {
  const auto wal =
      std::find_if(wals.begin(), wals.end(), [&](const CrashedWal& each) {
        return directory_ + "/" + each.name == path_;
      });
  struct stat named {};
  if (wal == wals.end() || stat(path_.c_str(), &named) != 0) return {};
  const bool is_copy = named.st_ino != inode_;
  struct stat draft {};
  // A WAL is also born as a draft, but an empty one.
  const bool has_draft =
      stat(core::DraftOf(path_).c_str(), &draft) == 0 && draft.st_size > 0;
  const bool is_newest = wal + 1 == wals.end();

  std::vector<Stage> stages;
  if (has_draft) {
    stages.push_back(is_copy ? Stage::kExchanged : Stage::kLinked);
  } else if (wal->scan.skips > 0) {
    stages.push_back(Stage::kSkipped);
  } else if (wal->scan.marked) {
    stages.push_back(is_copy ? Stage::kRepadded : Stage::kOpened);
  } else if (is_copy && is_newest) {
    stages.push_back(Stage::kMoved);
  }
  if (is_fed_ && is_copy && is_newest) stages.push_back(Stage::kFed);
  if (!is_newest && wal[1].writes.empty() &&
      (has_draft || wal->scan.skips > 0)) {
    stages.push_back(Stage::kSwitching);
  }
  return stages;
}

}  // namespace prewal::test
