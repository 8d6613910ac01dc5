#ifndef PREWAL_ENV_LEVELDB_ENV_H_
#define PREWAL_ENV_LEVELDB_ENV_H_

#include <memory>

#include "leveldb/env.h"
#include "prewal/options.h"

namespace prewal {

// The default Env, with its logs written and read through the core. LevelDB
// makes no copies of logs, so their names are enough to know them by.
std::unique_ptr<leveldb::Env> NewLevelDbEnv(const Options& options);

}  // namespace prewal

#endif  // PREWAL_ENV_LEVELDB_ENV_H_
