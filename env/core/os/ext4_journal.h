#ifndef PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_
#define PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_

#include <sys/types.h>

// Where ext4 keeps its journals, by those parts of /proc and /sys that neither
// Docker nor Podman masks.

namespace prewal::core {

// From the best to the worst.
enum class Ext4Journal { kInternal, kNone, kExternalOrUnknown };

// Of the ext4 file system on `device`.
Ext4Journal Ext4JournalOn(dev_t device);

// Of all that are mounted, in any namespace.
Ext4Journal WorstExt4Journal();

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_
