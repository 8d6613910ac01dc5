#include "tests/support/system_calls.h"

#include <gtest/gtest.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <vector>

#include "tests/support/process.h"

namespace prewal::test {

int UsualSystemCalls(const std::function<std::function<void()>()>& prepare) {
  constexpr size_t kSteps = 21;
  const pid_t child = Fork([&] {
    const std::function<void()> step = prepare();
    ASSERT_EQ(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), 0);
    ASSERT_EQ(raise(SIGSTOP), 0);
    for (size_t i = 0; i < kSteps; ++i) {
      getppid();  // A step begins.
      step();
    }
  });
  std::vector<int> counts;
  int status = 0;
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
    ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD);
    __ptrace_syscall_info call{};
    ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
      if (call.entry.nr == SYS_getppid) {
        counts.push_back(0);
      } else if (!counts.empty() && call.entry.nr != SYS_clock_gettime) {
        ++counts.back();
      }
    }
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
  }
  EXPECT_EQ(status, 0);
  EXPECT_EQ(counts.size(), kSteps);
  counts.resize(kSteps);
  std::sort(counts.begin(), counts.end());
  return counts[kSteps / 2];
}

}  // namespace prewal::test
