#ifndef PREWAL_ENV_CORE_LIVE_SHARED_STATE_H_
#define PREWAL_ENV_CORE_LIVE_SHARED_STATE_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "env/core/live/fed_files.h"
#include "env/core/live/padded_file.h"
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
  static Pointer Create(const FileId& id, uint64_t end, Mechanism mechanism,
                        bool allow_fallocate);

  SharedState(FileId file_id, uint64_t end, Mechanism mechanism,
              bool allow_fallocate)
      : id(std::move(file_id)), file(end, mechanism, allow_fallocate) {}

  // It guards the rest. It is held across appends to a tail, trims, private
  // syncs and the last step of a move, but not across the engine's syncs, a
  // fill or the bulk of a copy.
  Mutex mutex{Mutex::AcrossForks{}};

  // Held across a fill, so that whoever holds `mutex` can wait for one.
  Mutex fill_mutex{Mutex::AcrossForks{}};

  // Each process that takes the WAL over counts it up. 0 before the first.
  std::atomic<uint64_t> turn{0};

  FileId id;
  FileId next_id;  // Of a copy that may have taken the name; else zeros.

  // Whether a crash could still leave the WAL's name to another file or none,
  // and whether that other file is to be unlinked afterwards.
  bool has_unsynced_name = false;
  bool has_draft = false;

  // Whether the file is used in ways that we do not follow, by any process.
  std::atomic<bool> is_sealed{false};

  // Whether a process has opened the file anew, and so has an offset of its
  // own.
  bool has_separate_offsets = false;

  // Whether a reader may have missed a write over the tail.
  bool is_in_doubt = false;

  FedFiles::Table fed_files;
  PaddedFile file;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_SHARED_STATE_H_
