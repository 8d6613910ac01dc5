// Built without exceptions, or glibc's macros would declare a destructor.

#include "env/preload/cancellation.h"

#include <pthread.h>

namespace prewal::preload {

void RunWithCleanup(void (*work)(void*), void (*cleanup)(void*),
                    void* argument) {
  pthread_cleanup_push(cleanup, argument);
  work(argument);
  pthread_cleanup_pop(1);
}

}  // namespace prewal::preload
