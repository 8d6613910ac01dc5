#ifndef PREWAL_ENV_PRELOAD_UNSERVED_H_
#define PREWAL_ENV_PRELOAD_UNSERVED_H_

#include <cstdint>

// WALs that the preload does not pre-size must not look as if it were absent.
// They are found by their syncs or their mapping, and reported with a reason.

namespace prewal::preload {

// Call this before a sync of a descriptor that is not adopted. It picks the few
// that the caller must time and pass to CountUnservedSync.
bool IsSampledSync(int fd);
void CountUnservedSync(int fd, uint64_t start_nanos);

// Call this when `fd` is mapped to be written.
void NoteWritableMapping(int fd);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_UNSERVED_H_
