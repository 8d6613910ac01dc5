#include "tools/common/writers.h"

#include <map>

#include "tools/common/process_stats.h"

namespace prewal::tools {
namespace {

uint64_t ActiveNanos(const Writer& writer) {
  const ProcessStats stats = ReadProcessStats(writer.database.pid);
  const BlockCopy* copy = stats.Find(writer.directory_id);
  return copy != nullptr ? copy->active_nanos() : 0;
}

}  // namespace

std::vector<Writer> FindDatabaseWriters() {
  std::vector<Writer> writers;
  std::map<core::FileId, size_t> indexes;
  for (const OpenDatabase& database : FindOpenDatabases()) {
    struct stat status {};
    const bool is_there = stat(database.path.c_str(), &status) == 0;
    const Writer found = {database, core::IdOf(status)};
    const auto [index, is_new] =
        indexes.emplace(found.directory_id, writers.size());
    if (is_new || !is_there) {
      writers.push_back(found);
    } else if (ActiveNanos(found) > ActiveNanos(writers[index->second])) {
      writers[index->second] = found;
    }
  }
  return writers;
}

}  // namespace prewal::tools
