#include "env/core/os/process.h"
#include "env/rocksdb/env.h"
#include "plugin/c_common.h"
#include "prewal/c.h"
#include "prewal/rocksdb.h"
#include "rocksdb/c.h"

void prewal_register() { prewal::core::RunNoThrow(prewal::Register); }

rocksdb_env_t* prewal_rocksdb_env_create(const char* options, char** error) {
  const auto new_env = [](const prewal::Options& parsed) {
    return std::unique_ptr<prewal::rdb::Env>(new prewal::PrewalEnv(
        std::make_shared<prewal::PrewalFileSystem>(nullptr, parsed)));
  };
  return prewal::c::NewEnvHandle(rocksdb_create_default_env, new_env, options,
                                 error);
}

int prewal_rocksdb_counter(const char* wal_directory, const char* name,
                           uint64_t* value) {
  return prewal::c::ReadCounter(wal_directory, name, value);
}

char* prewal_rocksdb_metrics() { return prewal::c::NewMetricsText(); }
