#ifndef PREWAL_ENV_CORE_LIVE_SHARED_STATE_H_
#define PREWAL_ENV_CORE_LIVE_SHARED_STATE_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "env/core/live/fed_files.h"
#include "env/core/live/padded_file.h"
#include "env/core/live/wal_name.h"
#include "env/core/os/mutex.h"

namespace prewal::core {

// What is true of a live WAL's file, in memory that forked children share. So a
// fork needs no I/O, and whichever process writes next can take the WAL over.
struct SharedState {
  struct Unmap {
    void operator()(SharedState* state) const;
  };
  using Pointer = std::unique_ptr<SharedState, Unmap>;

  // Throws std::bad_alloc if there is no memory.
  static Pointer Create(const FileId& id, uint64_t end, Mode mode,
                        bool allow_fallocate);

  SharedState(const FileId& id, uint64_t end, Mode mode, bool allow_fallocate)
      : name{id, {}}, file(end, mode, allow_fallocate) {}

  // It guards the rest. It is held across appends to padding, trims, private
  // syncs and the last step of a move, but not across the engine's syncs, a
  // fill or the bulk of a copy.
  Mutex mutex{Mutex::Robust{}};

  // Held across a fill, so that whoever holds `mutex` can wait for one.
  Mutex fill_mutex{Mutex::Robust{}};

  // Each process that takes the WAL over counts it up. 0 before the first.
  std::atomic<uint64_t> turn{0};

  // Whether the file is used in ways that we do not follow, by any process.
  std::atomic<bool> has_other_use{false};

  // Whether a process has followed a move, and so has an offset of its own.
  bool has_separate_offsets = false;

  WalName::Shared name;
  FedFiles::Table fed_files;
  PaddedFile file;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_SHARED_STATE_H_
