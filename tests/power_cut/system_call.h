#ifndef PREWAL_TESTS_POWER_CUT_SYSTEM_CALL_H_
#define PREWAL_TESTS_POWER_CUT_SYSTEM_CALL_H_

#include <cerrno>
#include <system_error>

namespace prewal::test {

// Returns the result of a system call, or throws its errno.
inline int Must(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_SYSTEM_CALL_H_
