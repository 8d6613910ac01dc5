#include "env/core/policy/reason.h"

namespace prewal::core {

ReasonText Describe(Reason reason) {
  switch (reason) {
    case Reason::kNone:
      break;
    case Reason::kOff:
      return {"off", "the mode is off"};
    case Reason::kClosed:
      return {"closed", "no WAL is open"};
    case Reason::kRarelySynced:
      return {"rarely_synced", "the WAL is not synced often enough to gain"};
    case Reason::kLargeFlushes:
      return {"large_flushes", "syncs carry more than max_flush_bytes"};
    case Reason::kNoGain:
      return {"no_gain", "syncs of this size were slower with zeros"};
    case Reason::kSplitRecords:
      return {"split_records", "the engine splits records across writes"};
    case Reason::kIdle:
      return {"idle", "nothing was written for a minute"};
    case Reason::kCopyOnWriteFs:
      return {"copy_on_write_fs", "the file system never overwrites in place"};
    case Reason::kMemoryFs:
      return {"memory_fs", "the file system has no disk to sync"};
    case Reason::kNetworkFs:
      return {"network_fs", "readers on other hosts cannot be guarded"};
    case Reason::kUnknownFs:
      return {"unknown_fs", "the file system is not known to gain"};
    case Reason::kNoJournal:
      return {"no_journal",
              "before Linux 6.5, ext4 without a journal does not flush an "
              "overwrite, and no journal was found"};
    case Reason::kLowSpace:
      return {"low_space", "the file system is nearly full"};
    case Reason::kFileSizeLimit:
      return {"file_size_limit", "the WAL is near RLIMIT_FSIZE"};
    case Reason::kNoLease:
      return {"no_lease", "the WAL is open elsewhere, or leases are refused"};
    case Reason::kLeaseBroken:
      return {"lease_broken", "someone opened the WAL"};
    case Reason::kLeaseLost:
      return {"lease_lost",
              "this process or its disk stood still while someone opened the "
              "WAL; that reader may miss writes until it is restarted"};
    case Reason::kForked:
      return {"forked", "the process forked"};
    case Reason::kSealed:
      return {"sealed",
              "the WAL was linked, renamed, truncated or put to other use"};
    case Reason::kEmpty:
      return {"empty", "the WAL has no record yet"};
    case Reason::kNotALog:
      return {"not_a_log", "the first record does not parse; is it encrypted?"};
    case Reason::kRecycled:
      return {"recycled", "the engine is reusing an old WAL"};
    case Reason::kForwarded:
      return {"forwarded", "prewal does not hold the WAL's descriptor"};
    case Reason::kNoThread:
      return {"no_thread", "a background thread could not be started"};
    case Reason::kFillFailed:
      return {"fill_failed", "the WAL could not be extended"};
    case Reason::kIoError:
      return {"io_error", "a write or sync of the WAL failed"};
  }
  return {"", ""};
}

}  // namespace prewal::core
