#ifndef PREWAL_TESTS_SIMULATION_SUCCESSION_RUN_H_
#define PREWAL_TESTS_SIMULATION_SUCCESSION_RUN_H_

#include <atomic>
#include <list>
#include <optional>
#include <ostream>
#include <string>

#include "tests/simulation/crash_history.h"
#include "tests/simulation/fault.h"
#include "tests/simulation/recorder.h"
#include "tests/support/test_wal.h"

namespace prewal::test {

// Enough for the next WAL to prepare a spare, and for that to be handed over.
constexpr uint64_t kSpareWorthyBytes = 270 * core::kKiB;

// Has the core take any volume for one with an ordered journal.
void FeignJournal(HookedKernel* kernel);

// For a hook. Answers the calls for a spare that not every volume has.
std::optional<ssize_t> AnswerForSpare(const Call& call, bool zeroes_on_disk);

struct SuccessionPlan {
  const char* options;
  size_t commit_bytes;
  bool records_sizes;  // As track_and_verify_wals does.
  bool zeroes_on_disk = false;
};

void PrintTo(const SuccessionPlan& plan, std::ostream* out);

// Plays an engine that switches its WALs on the core, and records it. A fault
// strikes only calls that stock does not make, so nothing may ever fail.
class SuccessionRun {
 public:
  // Fills the first WAL, and begins the second, which prepares a spare.
  SuccessionRun(const SuccessionPlan& plan, uint64_t first_wal_bytes,
                Fault* fault = nullptr);
  ~SuccessionRun();

  TestWal& wal() { return wals_.back(); }

  // Creates the next WAL, which stays empty.
  void Create();

  // The same, with a first record. Returns whether it was born padded.
  bool Switch();

  // Has another program open the next WAL the moment that a spare has its name.
  void ReadAtBirth() { reads_at_birth_ = true; }
  void Append(size_t payload_bytes);
  void Commit(size_t payload_bytes);
  void FillUpTo(uint64_t wal_bytes);

  // Closes and removes the oldest WAL, as an engine does after a flush.
  void DropOldest();

  // No earlier step gets a power cut.
  void CutFromHere() { first_step_ = recorder_.CountEvents(); }

  // How many of the last spare's zeros have been written.
  uint64_t spare_zero_bytes() const { return spare_zero_bytes_; }

  // Closes the WALs, and cuts the power `crashes` times after each step.
  CrashHistory::Tally Finish(int crashes);

 private:
  ssize_t Intercept(Call& call, const Proceed& proceed);

  HookedKernel& kernel_ = HookedKernel::Install();
  const ScratchDir dir_{ScratchDir::Medium::kMemoryIfPossible};
  const SuccessionPlan plan_;
  std::atomic<Fault*> fault_{nullptr};
  std::atomic<bool> is_switching_{false};
  std::atomic<bool> has_named_spare_{false};
  std::atomic<bool> has_failed_unlink_{false};
  std::atomic<uint64_t> spare_zero_bytes_{0};
  std::atomic<bool> reads_at_birth_{false};
  core::ScopedFd reader_;
  int next_number_ = 100;
  size_t first_step_ = 0;
  Recorder recorder_;
  CrashHistory history_;
  std::list<TestWal> wals_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_SUCCESSION_RUN_H_
