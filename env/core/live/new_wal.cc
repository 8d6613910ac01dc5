#include "env/core/live/new_wal.h"

#include <fcntl.h>

#include <string_view>

#include "env/core/live/live_table.h"
#include "env/core/os/kernel.h"
#include "env/core/os/names.h"
#include "env/core/os/paths.h"
#include "env/core/policy/volume.h"

namespace prewal::core {
namespace {

// A guess from the directory. A wrong "no" costs one move.
bool MayBePadded(const std::string& path, const Options& options) {
  ScopedFd directory;
  if (options.mode == Mode::kOff ||
      directory.Open(ParentOf(path), O_PATH | O_DIRECTORY) != 0) {
    return false;
  }
  const Volume volume = IdentifyVolumeType(directory.get());
  // It takes a file to see through an overlay.
  return volume.ObjectionIn(options.mode) == Reason::kNone ||
         std::string_view(volume.file_system) == "overlayfs";
}

bool OpenAsDraft(const std::string& path, const NewWal::Opener& open,
                 ScopedFd* file, OpenWatch* watch) {
  const std::string draft = DraftOf(path);
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0 || errno != ENOENT ||
      lstat(draft.c_str(), &status) == 0) {
    return false;
  }
  ScopedFd created;
  if (open(draft, &created) == 0 && watch->Start(draft) == 0 &&
      Rename(draft, path, kRenameNoReplace) == 0) {
    *file = std::move(created);
    return true;
  }
  watch->Stop();
  kernel().Unlink(draft.c_str());
  return false;
}

}  // namespace

Errno NewWal::Open(const std::string& path, const Opener& open,
                   const Options& options, bool allow_fallocate,
                   bool is_in_database, ScopedFd* file, NewWal* result) {
  const Forecast forecast =
      is_in_database ? AnnounceSuccessor(path) : Forecast();
  result->volume = forecast.volume;
  result->watch = std::make_unique<OpenWatch>();
  const bool was_draft = options.guard_readers && is_in_database &&
                         !forecast.stays_plain && MayBePadded(path, options) &&
                         OpenAsDraft(path, open, file, result->watch.get());
  if (Errno error = was_draft ? 0 : open(path, file)) {
    if (is_in_database) WithdrawSuccessor(path);
    return error;
  }
  struct stat status {};
  // Without a state it is not adopted, and the engine uses it as it is.
  if (StatOf(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  result->state = SharedState::Create(IdOf(status), status.st_size,
                                      options.mode, allow_fallocate);
  if (was_draft)
    result->state->name.durability = WalName::Durability::kUnsynced;
  return 0;
}

}  // namespace prewal::core
