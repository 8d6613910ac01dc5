#ifndef PREWAL_TOOLS_GUARD_GATE_H_
#define PREWAL_TOOLS_GUARD_GATE_H_

#include <memory>
#include <mutex>
#include <vector>

#include "env/core/os/io.h"
#include "tools/guard_keeper.h"

namespace prewal::tools {

// The guard's one thread that holds and answers opens, and feeds the watchdog.
// It waits for no disk, writer or output. It has a descriptor table of its own:
// when the guard is killed, that goes and frees every waiter, even if a keeper
// hangs on its disk and cannot die. It runs until the process ends.
class Gate {
 public:
  // Throws Failure. Call it before the first keeper starts.
  static std::shared_ptr<Gate> Start();

  Gate();

  // The gate stops each keeper once it has retired or its process has ended.
  void Add(std::shared_ptr<Keeper> keeper);

  // Has the gate look at its keepers again.
  void Wake() const;

 private:
  class Loop;

  core::ScopedFd wake_;  // The same number in both tables.
  std::mutex mutex_;
  std::vector<std::shared_ptr<Keeper>> added_;  // Guarded by mutex_.
};

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_GUARD_GATE_H_
