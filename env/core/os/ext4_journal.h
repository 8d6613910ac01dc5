#ifndef PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_
#define PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_

#include <sys/types.h>

#include <optional>

// Where ext4 keeps its journals and how it commits to them, by those parts of
// /proc and /sys that neither Docker nor Podman masks.

namespace prewal::core {

// From the best to the worst.
enum class Ext4Journal { kInternal, kNone, kExternalOrUnknown };

// Of the ext4 file system on `device`.
Ext4Journal Ext4JournalOn(dev_t device);

// Of all that are mounted, in any namespace.
Ext4Journal WorstExt4Journal();

// Whether it has data=ordered, and has tried no fast commit since its mount.
bool CommitsInOrder(dev_t device);

// Whether a fast commit may lose a synced overwrite of preallocated blocks in
// the file `fd`, on the ext4 of `device` or, without one, on any. That takes
// the fast_commit feature, and nodelalloc, dioread_lock or DAX. With one of
// those three it may have to sync a file of its own to find out.
bool FastCommitMayLoseOverwrites(int fd, std::optional<dev_t> device);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_
