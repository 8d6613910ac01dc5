#ifndef PREWAL_TESTS_SUPPORT_PROCESS_H_
#define PREWAL_TESTS_SUPPORT_PROCESS_H_

#include <sys/types.h>

#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace prewal::test {

// A program with pipes to its standard input and from its standard output and
// error. Started without fork handlers. Killed with the object.
class Subprocess {
 public:
  // `environment` holds additions, as "NAME=value".
  explicit Subprocess(const std::vector<std::string>& arguments,
                      const std::vector<std::string>& environment = {});
  Subprocess(const Subprocess&) = delete;
  ~Subprocess();

  pid_t pid() const { return pid_; }
  void WriteLine(const std::string& line);
  // Empty at the end of the output.
  std::optional<std::string> ReadLine();

  // Closes its input and collects the rest of its output. Returns the exit
  // code, or 128 plus the signal.
  int Wait(std::string* output = nullptr);

 private:
  pid_t pid_ = 0;
  int input_ = -1;
  FILE* output_ = nullptr;
};

// Runs `body` in a forked child. Its exit code is 1 if an expectation failed.
pid_t Fork(const std::function<void()>& body);

// The exit code, or 128 plus the signal.
int WaitFor(pid_t pid);

// Whether `condition` comes true within 30 seconds.
bool Eventually(const std::function<bool()>& condition);

// Whether this process has such a thread, and it waits, as for a lock.
bool IsAsleep(pid_t thread);

// Whether it waits in particular for time to pass.
bool IsNapping(pid_t thread);

// Makes a system call fail with EPERM from now on, on new threads too. Unless
// `second_argument` is 0, only with that argument.
void ForbidSystemCall(unsigned number, unsigned second_argument);

// The threads of this process that prewal has started.
int CountPrewalThreads();

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SUPPORT_PROCESS_H_
