#ifndef PREWAL_TESTS_SIMULATION_RECORDER_H_
#define PREWAL_TESTS_SIMULATION_RECORDER_H_

#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <vector>

#include "env/core/os/io.h"
#include "tests/simulation/disk_model.h"
#include "tests/support/hooked_kernel.h"

namespace prewal::test {

// Records what the core does to the WALs of one directory, to their copies and
// to their names, on any thread.
class Recorder {
 public:
  // For a hook that has more to do, and calls Record.
  Recorder() = default;
  // Is the hook while it lives.
  explicit Recorder(HookedKernel& kernel);

  ssize_t Record(const Call& call, const Proceed& proceed);

  std::vector<DiskEvent> Events();
  size_t CountEvents();

 private:
  std::optional<uint64_t> FileOf(const struct stat& status) const;
  void RecordOpen(const Call& call, int fd);
  void RecordChangeOfName(const Call& call);

  // A dup3 waits for other calls, so that each reaches the file that it names.
  std::shared_mutex descriptors_mutex_;
  std::mutex mutex_;
  std::map<core::FileId, uint64_t> files_;
  std::vector<DiskEvent> events_;
  std::optional<ScopedHook> hook_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_RECORDER_H_
