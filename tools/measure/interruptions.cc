#include "tools/measure/interruptions.h"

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

}  // namespace prewal::bench
