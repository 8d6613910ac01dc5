#ifndef PREWAL_ROCKSDB_H_
#define PREWAL_ROCKSDB_H_

#include <memory>
#include <string>
#include <vector>

#include "prewal/export.h"
#include "prewal/options.h"
#include "prewal/stats.h"
#include "rocksdb/env.h"
#include "rocksdb/file_system.h"
#include "rocksdb/status.h"

// prewal for RocksDB. All functions are thread-safe.
//
//   std::unique_ptr<rocksdb::Env> env;
//   rocksdb::Status status = prewal::NewEnv(prewal::Options(), &env);
//   db_options.env = env.get();  // Must outlive the database.

namespace prewal {

// The default Env, with pre-sized WALs. InvalidArgument names an option that is
// out of range.
PREWAL_EXPORT ROCKSDB_NAMESPACE::Status NewEnv(
    const Options& options, std::unique_ptr<ROCKSDB_NAMESPACE::Env>* result);

// The same as a FileSystem, for use under others. `base` is the default file
// system if null. Over any but that one, all calls are forwarded untouched.
PREWAL_EXPORT ROCKSDB_NAMESPACE::Status NewFileSystem(
    const std::shared_ptr<ROCKSDB_NAMESPACE::FileSystem>& base,
    const Options& options,
    std::shared_ptr<ROCKSDB_NAMESPACE::FileSystem>* result);

// Applies a string such as "mode=zeros;prealloc_bytes=64M" to `*options`, or
// changes nothing and says what is wrong.
PREWAL_EXPORT ROCKSDB_NAMESPACE::Status ParseOptions(const std::string& text,
                                                     Options* options);

// Adds "prewal" to RocksDB's default object library, as a FileSystem and as an
// Env. Loading libprewal.so does this; further calls do nothing.
PREWAL_EXPORT void Register();

// The counters of every WAL directory of this process, ordered by path.
PREWAL_EXPORT std::vector<DirectoryStats> GetStats();

// The same in Prometheus's text format.
PREWAL_EXPORT std::string GetMetrics();

// The counters of one. NotFound if prewal has created no WAL there.
PREWAL_EXPORT ROCKSDB_NAMESPACE::Status GetStats(
    const std::string& wal_directory, DirectoryStats* result);

}  // namespace prewal

#endif  // PREWAL_ROCKSDB_H_
