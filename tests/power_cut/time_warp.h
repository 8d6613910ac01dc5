#ifndef PREWAL_TESTS_POWER_CUT_TIME_WARP_H_
#define PREWAL_TESTS_POWER_CUT_TIME_WARP_H_

#include <cstdint>

namespace prewal::test {

// Advances this process's monotonic clock, and ends every usleep. The libraries
// that users get then do at once what they would wait for, so an accident can
// be aimed at it.
void PassTime(uint64_t nanos);

// Has prewal's idle workers oversleep their next request, as on a busy machine.
void DelayBackground();

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_TIME_WARP_H_
