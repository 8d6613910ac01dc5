#include "env/core/policy/options.h"
#include "env/core/report/directory.h"
#include "env/core/report/metrics.h"
#include "env/leveldb/env.h"
#include "prewal/leveldb.h"

namespace prewal {

leveldb::Status NewEnv(const Options& options,
                       std::unique_ptr<leveldb::Env>* result) {
  std::string error;
  if (!core::ValidateOptions(options, &error)) {
    return leveldb::Status::InvalidArgument(error);
  }
  *result = NewLevelDbEnv(options);
  return leveldb::Status::OK();
}

leveldb::Status NewEnv(const std::string& options,
                       std::unique_ptr<leveldb::Env>* result) {
  Options parsed;
  std::string error;
  if (!core::ParseOptions(options, &parsed, &error)) {
    return leveldb::Status::InvalidArgument(error);
  }
  return NewEnv(parsed, result);
}

std::vector<DirectoryStats> GetLevelDbStats() {
  const std::vector<core::FullStats> all = core::Directory::AllStats();
  return {all.begin(), all.end()};
}

std::string GetLevelDbMetrics() {
  return core::FormatMetrics(core::Directory::AllStats());
}

}  // namespace prewal
