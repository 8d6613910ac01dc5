#include <gtest/gtest.h>

#include <cstring>
#include <fstream>

#include "env/core/format/log_scan.h"
#include "env/core/os/kernel.h"
#include "tests/support/log_builder.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;

uint64_t PeakResidentKiB() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  uint64_t peak_kib = 0;
  EXPECT_TRUE(status >> peak_kib);
  return peak_kib;
}

constexpr uint64_t kLogBytes = 5 * core::kGiB;
constexpr uint64_t kFileBytes = kLogBytes + 64 * core::kMiB;
constexpr uint64_t kBlockRecords = 8;

// Serves a file that is on no disk: one block over and over, then zeros.
class LargeLogKernel final : public core::Kernel {
 public:
  LargeLogKernel() {
    for (uint64_t i = 1; i < kBlockRecords; ++i) block_.Add(4000);
    block_.FillBlockUpTo(0);
  }

  ssize_t Pread(int /*fd*/, void* data, size_t bytes,
                uint64_t offset) override {
    if (offset >= kFileBytes) return 0;
    const uint64_t start = offset % kBlockBytes;
    bytes = std::min(bytes, kBlockBytes - start);
    if (offset < kLogBytes) {
      std::memcpy(data, block_.bytes().data() + start, bytes);
    } else {
      std::memset(data, 0, bytes);
    }
    read_bytes += bytes;
    return bytes;
  }

  uint64_t read_bytes = 0;

 private:
  LogBuilder block_;
};

TEST(LargeLogTest, FiveGiBAreReadOnceInConstantMemory) {
  static auto* const kernel = new LargeLogKernel;
  kernel->read_bytes = 0;
  // Resets the peak to what is resident now.
  std::ofstream("/proc/self/clear_refs") << 5;
  const uint64_t peak_before_kib = PeakResidentKiB();

  core::SetKernel(kernel);
  core::LogScan scan;
  const core::Errno error = core::ScanLog(-1, std::nullopt, &scan);
  core::SetKernel(nullptr);

  ASSERT_EQ(error, 0);
  EXPECT_EQ(scan.ShownBytes(), kLogBytes);
  EXPECT_EQ(scan.records, kLogBytes / kBlockBytes * kBlockRecords);
  EXPECT_EQ(kernel->read_bytes, kFileBytes);
  // Two bytes for each record would be more.
  EXPECT_LT(PeakResidentKiB(), peak_before_kib + 2048);
}

}  // namespace
}  // namespace prewal::test
