#ifndef PREWAL_TESTS_POWER_CUT_LOOP_DISK_H_
#define PREWAL_TESTS_POWER_CUT_LOOP_DISK_H_

#include <cstdint>
#include <string>

#include "env/core/os/io.h"
#include "env/core/os/units.h"
#include "tests/support/process.h"

namespace prewal::test {

// Where ext4's journal lies. Once a write there has failed, so does each flush.
// Linux would otherwise let a sync succeed whose journal commit, begun for
// another file, has just failed, and a stock engine too would lose the write.
constexpr uint64_t kJournalOffset = 144 * core::kMiB;
constexpr uint64_t kJournalBytes = 16 * core::kMiB;

// Requests count from 1, from the moment that the plan is made.
struct FaultPlan {
  uint64_t cut_at_flush = 0;  // The power goes just before it. 0 for never.
  uint64_t fail_at_write = 0;
  uint64_t failed_writes = 0;  // So many in a row get EIO and are dropped.
};

// A loop device over a DiskImage that another process serves. Without power it
// fails every request, so no sync can succeed after a cut. The kernel frees the
// device with its last user. All methods throw if they fail.
class LoopDisk {
 public:
  explicit LoopDisk(uint64_t size_bytes);

  const std::string& path() const { return path_; }

  // Also makes all earlier writes durable.
  void Plan(const FaultPlan& plan);

  // Returns whether the plan had failed any request by now.
  bool CutPower();

  // `seed` picks the unflushed writes that survive. Nothing may be mounted.
  void RestorePower(uint64_t seed);

 private:
  uint64_t Ask(const std::string& command);

  Subprocess server_;
  std::string path_;
  core::ScopedFd device_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_LOOP_DISK_H_
