#ifndef PREWAL_TESTS_SUPPORT_SYSTEM_CALLS_H_
#define PREWAL_TESTS_SUPPORT_SYSTEM_CALLS_H_

#include <functional>

namespace prewal::test {

// Runs `prepare` in a traced child, and then the step that it returns, many
// times. Returns how many system calls that thread usually makes in a step.
// Reading the clock is not counted, since on most machines it makes none.
int UsualSystemCalls(const std::function<std::function<void()>()>& prepare);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SUPPORT_SYSTEM_CALLS_H_
