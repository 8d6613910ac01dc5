#include "tests/power_cut/time_warp.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <ctime>

namespace prewal::test {
namespace {

constexpr uint64_t kNanosPerSecond = 1'000'000'000;

std::atomic<uint64_t> passed_nanos;
// A futex, since a signal handler may sleep too.
std::atomic<uint32_t> warps;
std::atomic<bool> is_background_late;

timespec TimeOf(uint64_t nanos) {
  return {static_cast<time_t>(nanos / kNanosPerSecond),
          static_cast<int32_t>(nanos % kNanosPerSecond)};
}

}  // namespace

void PassTime(uint64_t nanos) {
  passed_nanos += nanos;
  ++warps;
  syscall(SYS_futex, &warps, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void DelayBackground() { is_background_late = true; }

// These take the place of the C library's, for all libraries.

#pragma GCC visibility push(default)

extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (syscall(SYS_clock_gettime, clock, now) != 0) return -1;
  if (clock == CLOCK_MONOTONIC) {
    *now = TimeOf(now->tv_sec * kNanosPerSecond + now->tv_nsec + passed_nanos);
  }
  return 0;
}

extern "C" int usleep(useconds_t micros) {
  const timespec limit = TimeOf(micros * uint64_t{1000});
  syscall(SYS_futex, &warps, FUTEX_WAIT_PRIVATE, warps.load(), &limit);
  return 0;
}

// Only prewal's workers call it.
extern "C" int sem_wait(sem_t* semaphore) {
  constexpr useconds_t kDelayMicros = 100'000;
  constexpr timespec kNoLimit = {INT_MAX, 0};
  const int result = sem_timedwait(semaphore, &kNoLimit);
  if (result == 0 && is_background_late) {
    usleep(kDelayMicros);
    is_background_late = false;
  }
  return result;
}

#pragma GCC visibility pop

}  // namespace prewal::test
