#ifndef PREWAL_ENV_CORE_LIVE_NEW_WAL_H_
#define PREWAL_ENV_CORE_LIVE_NEW_WAL_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "env/core/live/shared_state.h"
#include "env/core/os/open_watch.h"
#include "env/core/policy/volume.h"
#include "prewal/options.h"

namespace prewal::core {

// What the older WALs of a database know, which shortens a switch.
struct Forecast {
  std::optional<Volume> volume;  // If one has identified it just now.
  bool stays_plain = false;      // Probably.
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

  SharedState::Pointer state;
  std::unique_ptr<OpenWatch> watch;
  std::optional<Volume> volume;  // If the last WAL has just looked.
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_NEW_WAL_H_
