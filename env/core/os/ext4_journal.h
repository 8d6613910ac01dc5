#ifndef PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_
#define PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_

// Where ext4 keeps its journals and how it commits to them, by those parts of
// /proc and /sys that neither Docker nor Podman masks.

namespace prewal::core {

// From the best to the worst.
enum class Ext4Journal { kInternal, kNone, kExternalOrUnknown };

struct Ext4Traits {
  Ext4Journal journal = Ext4Journal::kInternal;

  // Whether it has an internal journal and data=ordered, and has tried no fast
  // commit. A fast commit logs a link apart from the file, which may still be
  // an orphan. With data=writeback, freed blocks are used again before that is
  // committed.
  bool commits_in_order = false;

  // Whether a fast commit may lose a synced overwrite of preallocated blocks.
  // That takes the fast_commit feature, and nodelalloc, dioread_lock or DAX.
  bool may_lose_overwrites = false;
};

// Of the ext4 that holds `fd`. With nodelalloc, dioread_lock or DAX, this may
// have to sync a file of its own to find out.
Ext4Traits Ext4TraitsOf(int fd);

// Of all that are mounted, in any namespace, one of which may hold `fd`.
Ext4Traits WorstExt4Traits(int fd);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_EXT4_JOURNAL_H_
