#include "env/core/report/log_sink.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <ctime>
#include <map>

#include "env/core/os/background.h"
#include "env/core/os/kernel.h"
#include "env/core/report/board.h"

namespace prewal::core {
namespace {

constexpr size_t kMaxUnwrittenBytes = 64 * kKiB;
constexpr uint64_t kLogRetryNanos = 5 * kSecondNanos;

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

// A pipe must neither hold up a commit nor, when its reader has gone, raise
// SIGPIPE. One that polls as writable has room for PIPE_BUF bytes.
ssize_t WriteToPipe(int fd, std::string_view text) {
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

// Drops what it wrote from `*text`.
Errno AppendLines(const std::string& path, std::string* text) {
  ScopedFd file;
  Errno error = file.Open(
      path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY, 0644);
  const int fd = error == 0 ? file.get() : StreamAt(path);
  if (fd < 0) return error;
  struct stat status {};
  error = StatOf(fd, &status);
  if (error == 0) error = CheckSizeLimit(status.st_size + text->size());
  while (error == 0 && !text->empty()) {
    const std::string_view line(text->data(), text->find('\n') + 1);
    ssize_t bytes = 0;
    error = Retry([&] {
      return bytes = S_ISSOCK(status.st_mode)
                         ? send(fd, line.data(), line.size(),
                                MSG_NOSIGNAL | MSG_DONTWAIT)
                         : WriteToPipe(fd, line);
    });
    if (error == 0 && bytes == 0) error = EIO;
    if (error == 0) text->erase(0, bytes);
  }
  return error;
}

// Keeps the lines that its file did not take, for the next try.
class LogFile final : public Watched,
                      public std::enable_shared_from_this<LogFile> {
 public:
  // A forked child gets its own, so that no line is written twice.
  static std::shared_ptr<LogFile> At(const std::string& path) {
    const MutexLock lock(&table_mutex);
    static auto* const logs =
        new std::map<std::pair<pid_t, std::string>, std::shared_ptr<LogFile>>;
    std::shared_ptr<LogFile>& log = (*logs)[{getpid(), path}];
    if (!log) log = std::make_shared<LogFile>(path);
    return log;
  }

  explicit LogFile(std::string path) : path_(std::move(path)) {}

  void Write(std::string text) {
    Background::Get().Unwatch(shared_from_this());
    {
      const MutexLock lock(&table_mutex);
      text.insert(0, std::exchange(unwritten_, {}));
    }
    if (text.empty()) return;
    const Errno error = AppendLines(path_, &text);
    ShowTrouble(path_, error == 0 ? ""
                                  : "cannot write the log_file " + path_ +
                                        ": " + ErrnoText(error));
    if (error == 0) return;
    {
      const MutexLock lock(&table_mutex);
      unwritten_.insert(0, text);
      while (unwritten_.size() > kMaxUnwrittenBytes) {
        unwritten_.erase(0, unwritten_.find('\n') + 1);
      }
    }
    due_nanos_ = kernel().NowNanos() + kLogRetryNanos;
    Background::Get().Watch(shared_from_this());
  }

  dev_t device() const override { return 0; }
  bool NeedsWork() override { return kernel().NowNanos() >= due_nanos_; }
  void Work() override { Write(""); }

 private:
  const std::string path_;
  std::string unwritten_ PREWAL_GUARDED_BY(table_mutex);
  std::atomic<uint64_t> due_nanos_{0};
};

}  // namespace

LogSink ChooseSink(const Options& options, LogSink engine_sink) {
  if (options.log_file.empty()) return engine_sink;
  return [path = options.log_file](Severity severity, const std::string& text) {
    LogFile::At(path)->Write(
        Timestamp() + " " + std::to_string(getpid()) +
        (severity == Severity::kWarning ? " [WARN] " : " ") + text + "\n");
  };
}

}  // namespace prewal::core
