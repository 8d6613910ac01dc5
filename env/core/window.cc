#include "env/core/window.h"

#include <algorithm>

#include "env/core/log_format.h"

namespace prewal::core {
namespace {

// The smallest step keeps a quiet database's padding under 256 KiB.
constexpr uint64_t kMinStepBytes = 64 * kKiB;
constexpr uint64_t kMaxStepBytes = 1 * kMiB;

// Each step costs one commit a journal write, so it should last about a second.
uint64_t StepBytes(const Advice& advice) {
  uint64_t step_bytes = kMinStepBytes;
  while (step_bytes < kMaxStepBytes && 8 * step_bytes <= advice.recent_bytes) {
    step_bytes *= 2;
  }
  return step_bytes;
}

}  // namespace

Window::Window(const Advice& advice) : step_bytes_(StepBytes(advice)) {}

uint64_t Window::SizeFor(uint64_t end) const {
  return RoundUp(end + 3 * step_bytes_, kBlockBytes) + kBlockBytes;
}

uint64_t Window::SizeToHold(uint64_t end, uint64_t zeros_end,
                            uint64_t size_bytes) const {
  return zeros_end + kBlockBytes <= size_bytes ? size_bytes : SizeFor(end);
}

uint64_t Window::NextZerosEnd(uint64_t end, uint64_t zeros_end) const {
  if (zeros_end >= end + step_bytes_) return zeros_end;
  return RoundUp(end + step_bytes_, step_bytes_);
}

}  // namespace prewal::core
