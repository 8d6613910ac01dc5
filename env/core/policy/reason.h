#ifndef PREWAL_ENV_CORE_POLICY_REASON_H_
#define PREWAL_ENV_CORE_POLICY_REASON_H_

#include "env/core/os/units.h"

namespace prewal::core {

// Why a WAL is appended to plainly.
enum class Reason {
  kNone,  // It is not: it is pre-sized.
  kOff,
  kClosed,

  // The workload.
  kRarelySynced,
  kLargeFlushes,
  kNoGain,
  kSplitRecords,
  kIdle,

  // The file system.
  kCopyOnWriteFs,
  kMemoryFs,
  kNetworkFs,
  kUnknownFs,
  kNoJournal,
  kFastCommit,
  kLowSpace,
  kFileSizeLimit,

  // Other users of the file.
  kBeingRead,
  kPaused,
  kNoWatch,
  kCannotMove,
  kOtherUse,  // Its label is "sealed".

  // The file.
  kEmpty,
  kNotALog,
  kRecycled,
  kForwarded,

  // How the program writes it, under the preload.
  kAppendMode,
  kDirectIo,
  kMemoryMapped,
  kUnseenWrites,

  // Failures.
  kNoThread,
  kFillFailed,
  kIoError,
};

constexpr int kReasonCount = static_cast<int>(Reason::kIoError) + 1;

struct ReasonInfo {
  const char* name;  // Stable: logs and counters carry it.
  const char* explanation;
  uint64_t retry_nanos = 0;  // How long it keeps a WAL plain, at least.
};

ReasonInfo Describe(Reason reason);

// The only reasons that are reported while the file may still be padded. Any
// other tells `prewal pause` that the padding is gone.
inline constexpr Reason kReasonsWhilePadded[] = {
    Reason::kNone, Reason::kBeingRead, Reason::kCannotMove, Reason::kIoError};

inline bool IsLasting(Reason reason) {
  return Describe(reason).retry_nanos == kNever;
}

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_REASON_H_
