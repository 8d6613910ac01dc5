#include "db_bench_ext/harness/activity.h"

#include <stdexcept>

#include "env/core/os/io.h"
#include "env/core/os/paths.h"
#include "env/core/policy/options.h"

namespace prewal::bench {
namespace {

DirectoryStats Select(const std::vector<DirectoryStats>& all,
                      const std::string& directory) {
  for (const DirectoryStats& stats : all) {
    if (stats.directory == directory) return stats;
  }
  return {};
}

}  // namespace

std::optional<Options> PrewalOptionsOf(const std::string& arm,
                                       const std::string& more_options) {
  if (arm == "stock" || arm == "stock_again") return std::nullopt;
  Options options;
  std::string error;
  if (!core::ParseOptions(
          arm == "prealloc" ? "mode=zeros;prealloc_bytes=64M" : "mode=" + arm,
          &options, &error)) {
    throw std::runtime_error("unknown arm '" + arm + "'; see --help");
  }
  if (!core::ParseOptions(more_options, &options, &error)) {
    throw std::runtime_error(error);
  }
  return options;
}

Sample MeasureWithProof(
    const std::string& wal_directory,
    const std::function<std::vector<DirectoryStats>()>& get_stats,
    const std::function<Sample()>& load) {
  const std::string directory = core::WithResolvedParent(wal_directory);
  const DirectoryStats before = Select(get_stats(), directory);
  Sample sample = load();
  const DirectoryStats after = Select(get_stats(), directory);
  if (after.directory.empty()) {
    throw std::runtime_error("prewal was not active in " + directory);
  }
  const uint64_t presized = after.presized_syncs - before.presized_syncs;
  const uint64_t plain = after.plain_syncs - before.plain_syncs;
  if (presized > 0) {
    sample.presized_share =
        static_cast<double>(presized) / static_cast<double>(presized + plain);
  }
  return sample;
}

double ProveByLog(const std::string& log) {
  if (log.find("prewal: version") == std::string::npos) {
    throw std::runtime_error("prewal was not active in its arm");
  }
  const size_t began = log.rfind("prewal: pre-sizing");
  const bool lasted =
      began != std::string::npos &&
      log.find("prewal: not pre-sizing", began) == std::string::npos;
  return lasted ? 1 : 0;
}

}  // namespace prewal::bench
