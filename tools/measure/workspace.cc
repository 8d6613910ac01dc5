#include "tools/measure/workspace.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "env/core/os/units.h"
#include "tools/common/failure.h"
#include "tools/measure/interruptions.h"

namespace prewal::bench {
namespace {

std::string Mebibytes(uint64_t bytes) {
  return std::to_string(bytes / core::kMiB) + " MiB";
}

}  // namespace

Workspace::Workspace(const std::string& parent, uint64_t needed_bytes)
    : path_(parent + "/prewal-bench.XXXXXX") {
  std::error_code error;
  const uint64_t free_bytes = std::filesystem::space(parent, error).available;
  tools::Check(error.value(), "use", parent);
  if (free_bytes < needed_bytes) {
    throw std::runtime_error(parent + " has " + Mebibytes(free_bytes) +
                             " free, and this needs " +
                             Mebibytes(needed_bytes));
  }
  CatchInterruptions();
  tools::Check(mkdtemp(path_.data()) == nullptr ? errno : 0, "write in",
               parent);
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace prewal::bench
