/* No package of either engine is built for musl. Its loader takes the ones for
 * glibc, once this has the few names that their C++ runtime lacks or mistakes. */

#include <locale.h>
#include <time.h>

unsigned __cpu_model[4];

int __cpu_indicator_init(void) { return 0; }

size_t __strftime_l(char* text, size_t room, const char* format,
                    const struct tm* time, locale_t locale) {
  return strftime_l(text, room, format, time, locale);
}

/* GNU's form, which musl's header would contradict. */
char* strerror(int error);
char* strerror_r(int error, char* buffer, size_t room) {
  return strerror(error);
}
