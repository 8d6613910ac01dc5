#ifndef PREWAL_ENV_CORE_POLICY_VOLUME_H_
#define PREWAL_ENV_CORE_POLICY_VOLUME_H_

#include <cstdint>

#include "env/core/policy/reason.h"
#include "prewal/options.h"

// What the file system under a descriptor is.

namespace prewal::core {

struct Volume {
  const char* file_system;  // For example "ext4".
  Reason objection;         // Why pre-sizing does not pay here, or kNone.
  bool ignores_range_sync = false;

  // Whether a file must be written without gaps, as stock's is. Without a
  // journal, a crash can destroy an ext4 file that has more than four extents:
  // nothing orders the block that then lists them with the inode.
  bool needs_dense_files = false;

  // Whether a journal commits all changes in their order, so that a file's
  // fsync also commits the link and the rename that named it, and no block is
  // used again before its release is committed.
  bool has_ordered_journal = false;

  uint64_t identified_nanos = 0;

  // Whether it would not even be safe, so that no mode may override it.
  bool forbids_padding() const {
    return objection == Reason::kNetworkFs || objection == Reason::kNoJournal ||
           objection == Reason::kFastCommit;
  }

  // Why a WAL here is never padded in this mode, or kNone.
  Reason ObjectionIn(Mode mode) const {
    if (mode == Mode::kOff) return Reason::kOff;
    return mode == Mode::kAuto || forbids_padding() ? objection : Reason::kNone;
  }
};

Volume IdentifyVolume(int fd);

// By its type alone, which is much quicker.
Volume IdentifyVolumeType(int fd);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_VOLUME_H_
