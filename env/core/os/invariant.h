#ifndef PREWAL_ENV_CORE_OS_INVARIANT_H_
#define PREWAL_ENV_CORE_OS_INVARIANT_H_

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace prewal::core {

// The tests set this variable, so they check the very libraries that users get.
inline std::atomic<bool> checks_invariants{
    std::getenv("PREWAL_CHECK_INVARIANTS") != nullptr};

// Ends the process if invariants are checked and this one is broken.
inline void Assert(bool holds, const char* invariant) {
  if (holds || !checks_invariants) return;
  dprintf(STDERR_FILENO, "prewal: broken invariant: %s\n", invariant);
  std::abort();
}

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_INVARIANT_H_
