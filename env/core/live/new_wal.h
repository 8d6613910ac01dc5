#ifndef PREWAL_ENV_CORE_LIVE_NEW_WAL_H_
#define PREWAL_ENV_CORE_LIVE_NEW_WAL_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "env/core/live/shared_state.h"
#include "env/core/live/spare.h"
#include "env/core/os/open_watch.h"
#include "env/core/policy/volume.h"
#include "prewal/options.h"

namespace prewal::core {

// What a new WAL knows of the one before it.
struct Forerunner {
  bool exists = false;     // And was still being written by this process.
  uint64_t wal_bytes = 0;  // 0 unless it was filled quickly and undisturbed.

  // Its file system, if that is known well enough to spare the writers a look.
  std::optional<Volume> volume;
};

// What has to exist from the moment that a WAL is opened for writing, although
// its LiveWal may come only with its first record.
struct NewWal {
  // Opens the file of the given name for its engine, creating it if need be.
  using Opener = std::function<Errno(const std::string& name, ScopedFd* file)>;

  // Opens the WAL at `path` with `open`. A new one is created as a draft, and
  // is watched before it has its name, so that no reader comes unnoticed. Any
  // other counts as opened. So does one that is not known to be in a database.
  [[nodiscard]] static Errno Open(const std::string& path, const Opener& open,
                                  const Options& options, bool allow_fallocate,
                                  bool is_in_database, ScopedFd* file,
                                  NewWal* result);

  // The same for a new WAL that is to be `spare`, but it is left as a draft.
  // After an error no file is left.
  [[nodiscard]] static Errno OpenSpare(const std::string& path,
                                       const Opener& open,
                                       const Options& options,
                                       bool allow_fallocate,
                                       const ReadySpare& spare, ScopedFd* file,
                                       NewWal* result);

  Forerunner forerunner;
  SharedState::Pointer state;
  std::unique_ptr<OpenWatch> watch;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_NEW_WAL_H_
