#ifndef PREWAL_PLUGIN_PRELOAD_FILE_SET_H_
#define PREWAL_PLUGIN_PRELOAD_FILE_SET_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <utility>

#include "env/core/os/io.h"
#include "env/core/os/process.h"

namespace prewal::preload {

// Remembers the last 256 files that were added, each with a size, which makes a
// reused inode unlikely to match. Thread-safe, and takes no lock while empty.
class FileSet {
 public:
  void Add(const core::FileId& id, uint64_t size_bytes) {
    const core::MutexLock lock(&core::table_mutex);
    if (files_ == nullptr) files_ = new Files;
    Files& files = *files_;
    files.emplace_front(id, size_bytes);
    if (files.size() > 256) files.pop_back();
  }

  bool Contains(const core::FileId& id, uint64_t size_bytes) const {
    const Files* files = files_;
    if (files == nullptr) return false;
    const core::MutexLock lock(&core::table_mutex);
    return std::count(files->begin(), files->end(), std::pair(id, size_bytes)) >
           0;
  }

 private:
  using Files = std::deque<std::pair<core::FileId, uint64_t>>;

  std::atomic<Files*> files_{nullptr};
};

}  // namespace prewal::preload

#endif  // PREWAL_PLUGIN_PRELOAD_FILE_SET_H_
