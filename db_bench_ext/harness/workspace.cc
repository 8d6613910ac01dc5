#include "db_bench_ext/harness/workspace.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "env/core/os/units.h"

namespace prewal::bench {
namespace {

std::atomic<bool> is_interrupted{false};

std::string Mebibytes(uint64_t bytes) {
  return std::to_string(bytes / core::kMiB) + " MiB";
}

}  // namespace

Workspace::Workspace(const std::string& parent, uint64_t needed_bytes)
    : path_(parent + "/prewal-bench.XXXXXX") {
  std::error_code error;
  const uint64_t free_bytes = std::filesystem::space(parent, error).available;
  ThrowIfFailed(error.value(), "use", parent);
  if (free_bytes < needed_bytes) {
    throw std::runtime_error(parent + " has " + Mebibytes(free_bytes) +
                             " free, and this needs " +
                             Mebibytes(needed_bytes));
  }
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    static_cast<void>(std::signal(number, [](int) { is_interrupted = true; }));
  }
  ThrowIfFailed(mkdtemp(path_.data()) == nullptr ? errno : 0, "write in",
                parent);
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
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
