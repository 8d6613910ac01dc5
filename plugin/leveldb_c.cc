#include "env/leveldb/env.h"
#include "leveldb/c.h"
#include "plugin/c_common.h"
#include "prewal/c.h"

leveldb_env_t* prewal_leveldb_env_create(const char* options, char** error) {
  return prewal::c::NewEnvHandle(leveldb_create_default_env,
                                 prewal::NewLevelDbEnv, options, error);
}

int prewal_leveldb_counter(const char* wal_directory, const char* name,
                           uint64_t* value) {
  return prewal::c::ReadCounter(wal_directory, name, value);
}

char* prewal_leveldb_metrics() { return prewal::c::NewMetricsText(); }
