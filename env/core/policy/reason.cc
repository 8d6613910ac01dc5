#include "env/core/policy/reason.h"

#include <iterator>

namespace prewal::core {
namespace {

constexpr uint64_t kShortRetryNanos = 100 * kMillisecondNanos;

// In the order of the enumeration.
constexpr ReasonInfo kReasons[] = {
    {"", ""},
    {"off", "the mode is off", kNever},
    {"closed", "no WAL is open", kNever},
    {"rarely_synced", "the WAL has not yet been synced often enough to gain"},
    {"large_flushes",
     "syncs carry more than max_flush_bytes, or too much for a WAL that was "
     "not prepared ahead of time",
     kShortRetryNanos},
    {"no_gain", "pre-sizing did not make these syncs faster"},
    {"split_records", "the engine splits records across writes"},
    {"idle", "nothing was written for two seconds"},
    {"copy_on_write_fs", "the file system never overwrites in place", kNever},
    {"memory_fs", "the file system has no disk to sync", kNever},
    {"network_fs", "readers on other hosts could see the padding", kNever},
    {"unknown_fs", "pre-sizing is not known to help on this file system",
     kNever},
    {"no_journal",
     "this kernel may not flush an overwrite unless ext4 has an internal "
     "journal, and none was found",
     kNever},
    {"fast_commit",
     "ext4's fast_commit can lose an overwrite with nodelalloc, dioread_lock "
     "or DAX",
     kNever},
    {"low_space", "the file system is nearly full", kSecondNanos},
    {"file_size_limit", "the WAL is near RLIMIT_FSIZE", kSecondNanos},
    {"being_read",
     "another program, such as a backup or a secondary, is reading the "
     "database",
     kShortRetryNanos},
    {"paused", "someone ran `prewal pause`", kShortRetryNanos},
    {"no_watch", "inotify cannot watch the WAL for readers", kSecondNanos},
    {"cannot_move",
     "the WAL cannot be replaced by a copy, as a reader would require",
     10 * kSecondNanos},
    {"sealed", "the WAL was linked, renamed, truncated or put to other use",
     kNever},
    {"empty", "this process has not written to the WAL yet"},
    {"not_a_log",
     "a record does not parse; is it encrypted, or from a newer engine?",
     kNever},
    {"recycled", "the engine is reusing an old WAL", kNever},
    {"forwarded", "the WAL is written by a layer that prewal does not control",
     kNever},
    {"append_mode", "the program opened the WAL with O_APPEND", kNever},
    {"direct_io", "the program opened the WAL with O_DIRECT or O_DSYNC",
     kNever},
    {"memory_mapped", "the program writes the WAL through mmap", kNever},
    {"unseen_writes",
     "the program opens or writes the WAL with calls that the preload does not "
     "serve",
     kNever},
    {"no_thread", "a background thread could not be started", kSecondNanos},
    {"fill_failed", "the WAL could not be extended", 10 * kSecondNanos},
    {"io_error", "a write or sync of the WAL failed", kNever},
};
static_assert(std::size(kReasons) == kReasonCount);

}  // namespace

ReasonInfo Describe(Reason reason) {
  return kReasons[static_cast<int>(reason)];
}

}  // namespace prewal::core
