#ifndef PREWAL_PLUGIN_PRELOAD_RECENT_FILES_H_
#define PREWAL_PLUGIN_PRELOAD_RECENT_FILES_H_

#include <atomic>
#include <deque>
#include <optional>
#include <utility>

#include "env/core/os/io.h"
#include "env/core/os/process.h"

namespace prewal::preload {

// Remembers a value for each of the last 256 files that were added.
// Thread-safe, and takes no lock while empty.
template <typename Value>
class RecentFiles {
 public:
  void Add(const core::FileId& id, const Value& value) {
    const core::MutexLock lock(&core::table_mutex);
    if (files_ == nullptr) files_ = new Files;
    Files& files = *files_;
    files.emplace_front(id, value);
    if (files.size() > 256) files.pop_back();
  }

  std::optional<Value> Find(const core::FileId& id) const {
    const Files* files = files_;
    if (files == nullptr) return std::nullopt;
    const core::MutexLock lock(&core::table_mutex);
    for (const auto& [known_id, value] : *files) {
      if (known_id == id) return value;
    }
    return std::nullopt;
  }

 private:
  using Files = std::deque<std::pair<core::FileId, Value>>;

  std::atomic<Files*> files_{nullptr};
};

}  // namespace prewal::preload

#endif  // PREWAL_PLUGIN_PRELOAD_RECENT_FILES_H_
