#ifndef PREWAL_LEVELDB_H_
#define PREWAL_LEVELDB_H_

#include <memory>
#include <string>
#include <vector>

#include "leveldb/env.h"
#include "leveldb/status.h"
#include "prewal/export.h"
#include "prewal/options.h"
#include "prewal/stats.h"

// prewal for LevelDB. All functions are thread-safe.
//
//   std::unique_ptr<leveldb::Env> env;
//   leveldb::Status status = prewal::NewEnv(prewal::Options(), &env);
//   db_options.env = env.get();  // Must outlive the database.

namespace prewal {

// The default Env, with pre-sized logs. InvalidArgument names an option that is
// out of range. Any other wrapper goes above it.
PREWAL_EXPORT leveldb::Status NewEnv(const Options& options,
                                     std::unique_ptr<leveldb::Env>* result);

// The same from a string such as "mode=zeros;prealloc_bytes=4M".
PREWAL_EXPORT leveldb::Status NewEnv(const std::string& options,
                                     std::unique_ptr<leveldb::Env>* result);

// The counters of every LevelDB directory of this process, ordered by path.
PREWAL_EXPORT std::vector<DirectoryStats> GetLevelDbStats();

// The same in Prometheus's text format.
PREWAL_EXPORT std::string GetLevelDbMetrics();

}  // namespace prewal

#endif  // PREWAL_LEVELDB_H_
