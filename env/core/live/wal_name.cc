#include "env/core/live/wal_name.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>

#include "env/core/os/kernel.h"
#include "env/core/os/names.h"
#include "env/core/os/paths.h"

namespace prewal::core {

std::string WalName::Path() const {
  // This spares a switch three slow looks at /proc.
  struct stat status {};
  if (lstat(first_path_.c_str(), &status) == 0 &&
      IdOf(status) == descriptor_.id() && status.st_nlink == 1) {
    return first_path_;
  }
  std::string path = WalPathOf(descriptor_.Check().get());
  return lstat(path.c_str(), &status) == 0 ? path : first_path_;
}

Errno WalName::PassTo(Draft* draft, const std::string& path, int old_fd,
                      bool is_old_empty) {
  const FileId old_id = descriptor_.id();
  shared_.next_id = draft->id;
  // The descriptor changes first, since that can be undone.
  Errno error = descriptor_.Replace(draft->fd.get(), draft->id);
  if (error == 0) {
    // A plain rename would free the old file before the new name is durable,
    // and ext4 without a journal then loses both.
    error = Rename(draft->path, path, is_old_empty ? 0 : kRenameExchange);
    // Writes must fail rather than go to a file that is not the WAL.
    if (error != 0 && descriptor_.Replace(old_fd, old_id) != 0) {
      SeekToLimit(draft->fd.get());
    }
  }
  if (error != 0) {
    descriptor_.ForgetFormer(draft->id);
    shared_.next_id = {};
    return error;
  }
  draft->path.clear();
  if (file_.WasBypassed(old_fd)) file_.NotePossibleLoss();
  // A program that has inherited the old descriptor cannot follow.
  SeekToLimit(old_fd);
  if (!is_old_empty) file_.Moved();
  NotePassed(is_old_empty ? Durability::kUnsynced : Durability::kExchanged);
  return 0;
}

void WalName::NotePassed(Durability durability) {
  shared_.durability = durability;
  shared_.id = shared_.next_id;
  // If this process dies here, the one that takes over must still find the new
  // file in one of the two.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  shared_.next_id = {};
}

Errno WalName::FollowMove(UnnamedFile* left_behind) {
  const FileId old_id = descriptor_.id();
  if (old_id == shared_.id && shared_.next_id == FileId()) return 0;
  CheckedFd old = descriptor_.Check();
  if (old.get() < 0) return EBADF;
  const std::string path = Path();
  // The other process may have died in the middle of PassTo. For an empty log
  // the new file may be a spare, so its state is left to PaddedFile::TakeOver.
  if (IsNameOf(path, shared_.next_id)) {
    if (file_.end() > 0) file_.Moved();
    NotePassed(Durability::kExchanged);
  }
  shared_.next_id = {};
  if (old_id == shared_.id) return 0;

  ScopedFd fresh;
  if (Errno error = fresh.Open(path, O_RDWR)) return error;
  if (!IsOpenOn(fresh.get(), shared_.id)) return ENOENT;
  lseek(fresh.get(), static_cast<off_t>(file_.file_end()), SEEK_SET);
  *left_behind = {old.ReleaseDuplicate(), old_id};
  const Errno error = descriptor_.Replace(fresh.get(), shared_.id);
  descriptor_.ForgetFormer(old_id);
  return error;
}

Errno WalName::Sync(int directory_fd) {
  if (Errno error = SyncFile(directory_fd, SyncKind::kDataAndMetadata)) {
    // A second try may succeed without having written anything.
    file_.KeepError(error);
    return error;
  }
  // Only now may the old file's blocks be used again.
  if (std::exchange(shared_.durability, Durability::kDurable) ==
      Durability::kExchanged) {
    kernel().Unlink(DraftOf(Path()).c_str());
  }
  return 0;
}

// An overwrite commits no journal, and LevelDB syncs no directory for a log.
Errno WalName::SyncIfNeeded() {
  if (shared_.durability == Durability::kDurable) return 0;
  ScopedFd directory;
  const Errno error = directory.Open(ParentOf(Path()), O_RDONLY | O_DIRECTORY);
  if (error == 0) return Sync(directory.get());
  if (shared_.durability == Durability::kExchanged) return error;
  // A process may be out of descriptors. On ext4 and XFS, a new file's own
  // fsync commits its name.
  const Errno file_error =
      SyncFile(descriptor_.number(), SyncKind::kDataAndMetadata);
  if (file_error == 0) NoteCommitted(shared_.id);
  return file_error;
}

void WalName::NoteCommitted(const FileId& id) {
  if (id == shared_.id && shared_.durability == Durability::kUnsynced) {
    shared_.durability = Durability::kDurable;
  }
}

}  // namespace prewal::core
