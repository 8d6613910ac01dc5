#include "env/core/report/log_sink.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <ctime>

#include "env/core/os/io.h"
#include "env/core/report/board.h"

namespace prewal::core {
namespace {

std::string Timestamp() {
  const time_t now = time(nullptr);
  tm parts{};
  char text[32];
  gmtime_r(&now, &parts);
  return {text, strftime(text, sizeof text, "%FT%TZ", &parts)};
}

// The standard stream that `path` leads to, or -1. A socket cannot be opened by
// name, nor can root's pipe or file once the host has changed its user.
int StreamAt(const std::string& path) {
  struct stat named {};
  if (stat(path.c_str(), &named) != 0) return -1;
  for (const int fd : {STDERR_FILENO, STDOUT_FILENO}) {
    struct stat status {};
    if (fstat(fd, &status) == 0 && IdOf(status) == IdOf(named)) return fd;
  }
  return -1;
}

// The file may be a pipe, which must neither hold up a commit nor raise SIGPIPE
// when its reader has gone. One that polls as writable has room for PIPE_BUF
// bytes.
ssize_t WriteWithoutWaiting(int fd, std::string_view text) {
  pollfd request = {fd, POLLOUT, 0};
  if (poll(&request, 1, 0) < 0) return -1;
  if (request.revents != POLLOUT) {
    errno = request.revents == 0 ? EAGAIN : EPIPE;
    return -1;
  }
  sigset_t pipe_signal;
  sigset_t host_mask;
  sigset_t pending;
  sigemptyset(&pipe_signal);
  sigaddset(&pipe_signal, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe_signal, &host_mask);
  sigpending(&pending);
  const ssize_t result =
      write(fd, text.data(), std::min<size_t>(text.size(), PIPE_BUF));
  const int saved_errno = errno;
  if (result < 0 && errno == EPIPE && sigismember(&pending, SIGPIPE) == 0) {
    const timespec no_wait{};
    sigtimedwait(&pipe_signal, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &host_mask, nullptr);
  errno = saved_errno;
  return result;
}

Errno AppendLine(const std::string& path, std::string_view line) {
  ScopedFd file;
  Errno error = file.Open(
      path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY, 0644);
  const int fd = error == 0 ? file.get() : StreamAt(path);
  if (fd < 0) return error;
  struct stat status {};
  error = StatOf(fd, &status);
  if (error == 0) error = CheckSizeLimit(status.st_size + line.size());
  while (error == 0 && !line.empty()) {
    ssize_t bytes = 0;
    error = Retry([&] {
      return bytes = S_ISSOCK(status.st_mode)
                         ? send(fd, line.data(), line.size(),
                                MSG_NOSIGNAL | MSG_DONTWAIT)
                         : WriteWithoutWaiting(fd, line);
    });
    if (error == 0 && bytes == 0) error = EIO;
    if (error == 0) line.remove_prefix(bytes);
  }
  return error;
}

}  // namespace

LogSink ChooseSink(const Options& options, LogSink engine_sink) {
  if (options.log_file.empty()) return engine_sink;
  return [path = options.log_file](Severity severity, const std::string& text) {
    const char* const tag = severity == Severity::kWarning ? " [WARN] " : " ";
    const Errno error = AppendLine(
        path, Timestamp() + " " + std::to_string(getpid()) + tag + text + "\n");
    SetWarning(path, error == 0 ? ""
                                : "cannot write the log_file " + path + ": " +
                                      ErrnoText(error));
  };
}

}  // namespace prewal::core
