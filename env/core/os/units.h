#ifndef PREWAL_ENV_CORE_OS_UNITS_H_
#define PREWAL_ENV_CORE_OS_UNITS_H_

#include <cstdint>

namespace prewal::core {

constexpr uint64_t kKiB = uint64_t{1} << 10;
constexpr uint64_t kMiB = uint64_t{1} << 20;
constexpr uint64_t kGiB = uint64_t{1} << 30;

constexpr uint64_t kMicrosecondNanos = 1000;
constexpr uint64_t kMillisecondNanos = 1000 * kMicrosecondNanos;
constexpr uint64_t kSecondNanos = 1000 * kMillisecondNanos;

// An offset or a time that is never reached.
constexpr uint64_t kNever = UINT64_MAX;

constexpr uint64_t RoundDown(uint64_t value, uint64_t unit) {
  return value / unit * unit;
}

constexpr uint64_t RoundUp(uint64_t value, uint64_t unit) {
  return RoundDown(value + unit - 1, unit);
}

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_UNITS_H_
