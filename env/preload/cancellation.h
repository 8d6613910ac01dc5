#ifndef PREWAL_ENV_PRELOAD_CANCELLATION_H_
#define PREWAL_ENV_PRELOAD_CANCELLATION_H_

namespace prewal::preload {

// Calls `work` and then `cleanup`, each with `argument`. If the thread is
// cancelled in `work`, `cleanup` runs before any of the host's own handlers.
// A destructor cannot do that here: it would run our private C++ runtime under
// the host's unwinder, which aborts.
void RunWithCleanup(void (*work)(void*), void (*cleanup)(void*),
                    void* argument);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_CANCELLATION_H_
