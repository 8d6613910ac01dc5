#ifndef PREWAL_TESTS_SIMULATION_RECORDER_H_
#define PREWAL_TESTS_SIMULATION_RECORDER_H_

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tests/simulation/disk_model.h"
#include "tests/support/hooked_kernel.h"

namespace prewal::test {

// Records what the core does to WALs while it lives, on any thread.
class Recorder {
 public:
  explicit Recorder(HookedKernel& kernel);

  std::vector<DiskEvent> Events();
  size_t CountEvents();

 private:
  ssize_t Record(const Call& call, const Proceed& proceed);

  std::mutex mutex_;
  std::map<int, std::string> wal_names_;  // By descriptor.
  std::vector<DiskEvent> events_;
  const ScopedHook hook_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_RECORDER_H_
