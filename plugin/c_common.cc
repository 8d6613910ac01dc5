#include "plugin/c_common.h"

#include <cstdlib>
#include <cstring>
#include <map>

#include "env/core/os/process.h"
#include "env/core/report/directory.h"
#include "env/core/report/metrics.h"
#include "prewal/c.h"

const char* prewal_version() { return PREWAL_VERSION; }

void prewal_free(void* text) { std::free(text); }

namespace prewal::c {
namespace {

std::map<std::string, uint64_t> CountersOf(core::FullStats stats) {
  std::map<std::string, uint64_t> counters = {
      {"presizing", stats.presizing ? 1 : 0},
      {"presized_syncs", stats.presized_syncs},
      {"plain_syncs", stats.plain_syncs},
      {"sync_micros", stats.sync_micros.sum},
      {"flush_bytes", stats.flush_bytes.sum},
      {"activations", stats.activations},
      {"zero_bytes", stats.zero_bytes},
      {"lease_breaks", stats.lease_breaks},
      {"presized_sync_micros", stats.presized_sync_micros.sum},
      {"plain_sync_micros", stats.plain_sync_micros.sum}};
  for (int reason = 1; reason < core::kReasonCount; ++reason) {
    const std::string name =
        core::Describe(static_cast<core::Reason>(reason)).name;
    counters["fallbacks." + name] = stats.fallbacks[name];
  }
  return counters;
}

}  // namespace

void SetError(const char* message, char** error) {
  if (error == nullptr) return;
  std::free(*error);
  *error = strdup(message);
}

int ReadCounter(const char* wal_directory, const char* name, uint64_t* value) {
  int result = -1;
  if (wal_directory == nullptr || name == nullptr || value == nullptr) {
    return result;
  }
  core::RunNoThrow([&] {
    const auto stats = core::Directory::StatsOf(wal_directory);
    if (!stats) return;
    const auto counters = CountersOf(*stats);
    const auto found = counters.find(name);
    if (found == counters.end()) return;
    *value = found->second;
    result = 0;
  });
  return result;
}

char* NewMetricsText() {
  char* text = nullptr;
  core::RunNoThrow([&] {
    text = strdup(core::FormatMetrics(core::Directory::AllStats()).c_str());
  });
  return text;
}

}  // namespace prewal::c
