#ifndef PREWAL_ENV_PRELOAD_RECENT_FILES_H_
#define PREWAL_ENV_PRELOAD_RECENT_FILES_H_

#include <algorithm>
#include <atomic>
#include <deque>

#include "env/core/os/io.h"
#include "env/core/os/process.h"

namespace prewal::preload {

// Remembers the last 256 files that were added. Thread-safe, and takes no lock
// while empty.
class RecentFiles {
 public:
  void Add(const core::FileId& id) {
    const core::MutexLock lock(&core::table_mutex);
    if (files_ == nullptr) files_ = new Files;
    Files& files = *files_;
    files.push_front(id);
    if (files.size() > 256) files.pop_back();
  }

  bool Contains(const core::FileId& id) const {
    const Files* files = files_;
    if (files == nullptr) return false;
    const core::MutexLock lock(&core::table_mutex);
    return std::find(files->begin(), files->end(), id) != files->end();
  }

 private:
  using Files = std::deque<core::FileId>;

  std::atomic<Files*> files_{nullptr};
};

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_RECENT_FILES_H_
