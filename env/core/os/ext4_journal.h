#ifndef PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_
#define PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_

#include <sys/types.h>

// What sysfs says of ext4's journals. Both are false if it cannot tell.

namespace prewal::core {

// For the ext4 file system on `device`.
bool Ext4HasJournal(dev_t device);

// For all that are mounted, in any namespace.
bool EveryExt4HasJournal();

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_
