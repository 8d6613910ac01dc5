#ifndef PREWAL_TESTS_SIMULATION_MOVE_RUN_H_
#define PREWAL_TESTS_SIMULATION_MOVE_RUN_H_

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <string>

#include "tests/simulation/crash_history.h"
#include "tests/simulation/fault.h"
#include "tests/simulation/recorder.h"
#include "tests/support/test_wal.h"

namespace prewal::test {

// Plays an engine and its readers on the core, under a fault, and records it.
// Like an engine, it stops writing at its first error.
class MoveRun {
 public:
  // Without a fault, nothing may fail.
  MoveRun(std::string options, Fault* fault);
  ~MoveRun();

  // Calls may fail between these two.
  void Arm() { is_armed_ = fault_ != nullptr; }
  void Disarm() { is_armed_ = false; }

  // From now on a commit waits for a move, and so may fail with it.
  void ExpectDoubt() { is_in_doubt_ = true; }

  // These act on the newest WAL.
  void NewWal();
  void Append(size_t payload_bytes);
  void AppendHeaderFirst(size_t payload_bytes);
  void Sync();
  void Commit(size_t payload_bytes);
  void Seal();
  void PassTime(uint64_t nanos);
  void OpenAsReader();

  // Runs `hook` around the calls of the core, outside the record and the fault.
  // To be called while the core is at rest.
  void SetHook(Hook hook);

  // Starts `work` on a thread of the engine's, unless that is still busy.
  void StartBeside(const std::function<void()>& work);
  // Returns once that thread is done, or waits for something.
  void LetItRun();
  void Join();

  int moves() const { return moves_; }

  // What the run did to the WALs.
  struct Outcome {
    int moves = 0;
    bool has_skipped = false;
  };

  // Closes the WALs, restarts without the fault, and cuts the power after each
  // step. The steps before a fault are those of the run that has none.
  Outcome Finish();

 private:
  ssize_t Intercept(Call& call, const Proceed& proceed);
  void Check(core::Errno error, bool needs_move);
  void Write(std::string_view bytes);

  HookedKernel& kernel_ = HookedKernel::Install();
  const ScratchDir dir_{ScratchDir::Medium::kMemoryIfPossible};
  const std::string options_;
  Fault* const fault_;
  bool is_in_doubt_ = false;
  std::atomic<bool> is_armed_{false};
  std::atomic<bool> has_failed_{false};
  std::atomic<size_t> events_before_fault_{0};
  std::atomic<int> moves_{0};
  Recorder recorder_;
  CrashHistory history_;
  std::list<TestWal> wals_;
  int reader_ = -1;
  std::future<void> beside_;
  std::atomic<pid_t> beside_thread_{0};
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_MOVE_RUN_H_
