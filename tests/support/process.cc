#include "tests/support/process.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <thread>
#include <utility>

namespace prewal::test {

Subprocess::Subprocess(const std::vector<std::string>& arguments,
                       const std::vector<std::string>& environment) {
  std::vector<std::string> words = {"env", "PREWAL_CHECK_INVARIANTS=1"};
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  int input[2];
  int output[2];
  if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0) {
    throw std::runtime_error("cannot create pipes");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDERR_FILENO);
  const int error =
      posix_spawnp(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(input[0]);
  close(output[1]);
  if (error != 0) throw std::runtime_error("cannot start " + arguments[0]);
  input_ = input[1];
  output_ = fdopen(output[0], "r");
}

Subprocess::~Subprocess() {
  if (pid_ != 0) {
    kill(pid_, SIGKILL);
    WaitFor(pid_);
  }
  if (input_ >= 0) close(input_);
  static_cast<void>(fclose(output_));
}

// NOLINTNEXTLINE(readability-make-member-function-const)
void Subprocess::WriteLine(const std::string& line) {
  EXPECT_GT(dprintf(input_, "%s\n", line.c_str()), 0);
}

std::optional<std::string> Subprocess::ReadLine() {
  std::string line;
  for (int letter = 0; (letter = fgetc(output_)) != '\n';) {
    if (letter == EOF) return line.empty() ? std::nullopt : std::optional(line);
    line += static_cast<char>(letter);
  }
  return line;
}

int Subprocess::Wait(std::string* output) {
  close(std::exchange(input_, -1));
  while (const auto line = ReadLine()) {
    if (output != nullptr) *output += *line + "\n";
  }
  return WaitFor(std::exchange(pid_, 0));
}

pid_t Fork(const std::function<void()>& body) {
  static_cast<void>(fflush(nullptr));
  const pid_t pid = fork();
  if (pid != 0) return pid;
  alarm(120);
  try {
    body();
  } catch (const std::exception& exception) {
    ADD_FAILURE() << exception.what();
  }
  static_cast<void>(fflush(nullptr));
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

int WaitFor(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) return -1;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool Eventually(const std::function<bool()>& condition) {
  for (int attempt = 0; attempt < 15000; ++attempt) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

bool IsAsleep(pid_t thread) {
  std::string status;
  std::getline(
      std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"),
      status);
  return status.find(") S ") != std::string::npos;
}

bool IsNapping(pid_t thread) {
  int number = -1;
  std::ifstream("/proc/self/task/" + std::to_string(thread) + "/syscall") >>
      number;
  return number == SYS_clock_nanosleep || number == SYS_nanosleep;
}

void ForbidSystemCall(unsigned number, unsigned second_argument) {
  const uint8_t if_other_argument = second_argument != 0 ? 1 : 0;
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second_argument, 0,
               if_other_argument),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program = {std::size(rules), rules};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

int CountPrewalThreads() {
  int count = 0;
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name.rfind("prewal-", 0) == 0) ++count;
  }
  return count;
}

}  // namespace prewal::test
