#include "tools/pause/child.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tools/common/failure.h"

namespace prewal::tools {

int RunChild(std::vector<std::string> words) {
  // If we inherited SIGCHLD as ignored, the child's exit code would be lost.
  static_cast<void>(signal(SIGCHLD, SIG_DFL));
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    sigaddset(&awaited, number);
  }
  sigset_t original;
  sigprocmask(SIG_BLOCK, &awaited, &original);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &original);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const auto spawn = [&] {
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    return posix_spawnp(&child, arguments[0], nullptr, &attributes,
                        arguments.data(), environ);
  };
  core::Errno error = spawn();
  if (error == ENOEXEC) {
    // It is a script without "#!", which a shell and cron would run too.
    words.insert(words.begin(), {"/bin/sh", "-c", R"(exec "$0" "$@")"});
    error = spawn();
  }
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    throw Failure(error == ENOENT ? ExitCode::kCommandNotFound
                                  : ExitCode::kCommandNotRunnable,
                  "cannot run " + words[0] + ": " + core::ErrnoText(error));
  }

  int status = 0;
  while (waitpid(child, &status, WNOHANG) != child) {
    siginfo_t info{};
    const int number = sigwaitinfo(&awaited, &info);
    // A signal from the terminal's keys reaches the child without our help.
    const bool is_key = info.si_code == SI_KERNEL && number != SIGHUP;
    if (number > 0 && number != SIGCHLD && !is_key) kill(child, number);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace prewal::tools
