#include "db_bench_ext/harness/errors.h"

#include <atomic>
#include <csignal>
#include <stdexcept>

namespace prewal::bench {
namespace {

std::atomic<bool> is_interrupted{false};

}  // namespace

void CatchInterruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    static_cast<void>(std::signal(number, [](int) { is_interrupted = true; }));
  }
}

void ThrowIfInterrupted() {
  if (is_interrupted) throw std::runtime_error("interrupted");
}

void ThrowIfFailed(core::Errno error, const std::string& action,
                   const std::string& path) {
  if (error == 0) return;
  throw std::runtime_error("cannot " + action + " " + path + ": " +
                           core::ErrnoText(error));
}

}  // namespace prewal::bench
