/* No package of either engine is built for musl. Its loader takes the ones for
 * glibc, once this has the few names that their C++ runtime still lacks. */

#include <locale.h>
#include <pthread.h>
#include <time.h>

unsigned __cpu_model[4];

int __cpu_indicator_init(void) { return 0; }

size_t __strftime_l(char* text, size_t room, const char* format,
                    const struct tm* time, locale_t locale) {
  return strftime_l(text, room, format, time, locale);
}

/* It takes a program without this for one that has no threads. */
int __pthread_key_create(pthread_key_t* key, void (*destroy)(void*)) {
  return pthread_key_create(key, destroy);
}
