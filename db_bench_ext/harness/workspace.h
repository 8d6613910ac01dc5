#ifndef PREWAL_DB_BENCH_EXT_HARNESS_WORKSPACE_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_WORKSPACE_H_

#include <cstdint>
#include <string>

#include "env/core/os/io.h"

namespace prewal::bench {

// A private directory for a measurement's files, removed with the object. From
// its creation on, SIGINT, SIGTERM and SIGHUP make ThrowIfInterrupted throw, so
// that the stack unwinds and the directory goes then too.
class Workspace {
 public:
  // Throws unless `parent` is a writable directory with that much free space.
  Workspace(const std::string& parent, uint64_t needed_bytes);
  Workspace(const Workspace&) = delete;
  ~Workspace();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

void ThrowIfInterrupted();

// Throws "cannot ACTION PATH: CAUSE" unless `error` is 0.
void ThrowIfFailed(core::Errno error, const std::string& action,
                   const std::string& path);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_WORKSPACE_H_
