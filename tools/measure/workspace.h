#ifndef PREWAL_TOOLS_MEASURE_WORKSPACE_H_
#define PREWAL_TOOLS_MEASURE_WORKSPACE_H_

#include <cstdint>
#include <string>

namespace prewal::bench {

// A private directory for a measurement's files, removed with the object. It
// calls CatchInterruptions, so that the directory also goes on Ctrl-C.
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

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_MEASURE_WORKSPACE_H_
