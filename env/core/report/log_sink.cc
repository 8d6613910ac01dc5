#include "env/core/report/log_sink.h"

#include <fcntl.h>
#include <unistd.h>

#include <ctime>

#include "env/core/os/io.h"

namespace prewal::core {
namespace {

std::string Timestamp() {
  const time_t now = time(nullptr);
  tm parts{};
  char text[32];
  gmtime_r(&now, &parts);
  return {text, strftime(text, sizeof text, "%FT%TZ", &parts)};
}

}  // namespace

LogSink ChooseSink(const Options& options, LogSink engine_sink) {
  if (options.log_file.empty()) return engine_sink;
  return [path = options.log_file](Severity severity, const std::string& text) {
    const std::string line =
        Timestamp() + " " + std::to_string(getpid()) +
        (severity == Severity::kWarning ? " [WARN] " : " ") + text + "\n";
    // A pipe that nobody reads must not hold up a commit.
    ScopedFd file;
    struct stat status {};
    if (file.Open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY,
                  0644) == 0 &&
        StatOf(file.get(), &status) == 0 &&
        CheckSizeLimit(status.st_size + line.size()) == 0) {
      Retry([&] { return write(file.get(), line.data(), line.size()); });
    }
  };
}

}  // namespace prewal::core
