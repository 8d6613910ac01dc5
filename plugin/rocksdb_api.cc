#include "env/core/policy/options.h"
#include "env/core/report/directory.h"
#include "env/core/report/metrics.h"
#include "env/rocksdb/env.h"
#include "env/rocksdb/file_system.h"
#include "prewal/rocksdb.h"

namespace prewal {

rdb::Status NewFileSystem(const std::shared_ptr<rdb::FileSystem>& base,
                          const Options& options,
                          std::shared_ptr<rdb::FileSystem>* result) {
  std::string error;
  if (!core::ValidateOptions(options, &error)) {
    return rdb::Status::InvalidArgument(error);
  }
  *result = std::make_shared<PrewalFileSystem>(base, options);
  return rdb::Status::OK();
}

rdb::Status NewEnv(const Options& options, std::unique_ptr<rdb::Env>* result) {
  std::shared_ptr<rdb::FileSystem> file_system;
  rdb::Status status = NewFileSystem(nullptr, options, &file_system);
  if (status.ok()) *result = std::make_unique<PrewalEnv>(file_system);
  return status;
}

rdb::Status ParseOptions(const std::string& text, Options* options) {
  std::string error;
  return core::ParseOptions(text, options, &error)
             ? rdb::Status::OK()
             : rdb::Status::InvalidArgument(error);
}

std::vector<DirectoryStats> GetStats() {
  const std::vector<core::FullStats> all = core::Directory::AllStats();
  return {all.begin(), all.end()};
}

std::string GetMetrics() {
  return core::FormatMetrics(core::Directory::AllStats());
}

rdb::Status GetStats(const std::string& wal_directory, DirectoryStats* result) {
  if (const auto stats = core::Directory::StatsOf(wal_directory)) {
    *result = *stats;
    return rdb::Status::OK();
  }
  return rdb::Status::NotFound("prewal has created no WAL in", wal_directory);
}

}  // namespace prewal
