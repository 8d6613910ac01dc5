#ifndef PREWAL_ENV_CORE_POLICY_REASON_H_
#define PREWAL_ENV_CORE_POLICY_REASON_H_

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
  kLowSpace,
  kFileSizeLimit,

  // Other users of the file.
  kNoLease,
  kLeaseBroken,
  kLeaseLost,
  kForked,
  kSealed,

  // The file.
  kEmpty,
  kNotALog,
  kRecycled,
  kForwarded,

  // Failures.
  kNoThread,
  kFillFailed,
  kIoError,
};

constexpr int kReasonCount = static_cast<int>(Reason::kIoError) + 1;

struct ReasonText {
  const char* name;  // Stable: logs and counters carry it.
  const char* explanation;
};

ReasonText Describe(Reason reason);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_REASON_H_
