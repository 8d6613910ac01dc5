#ifndef PREWAL_ENV_LEVELDB_INFO_LOGS_H_
#define PREWAL_ENV_LEVELDB_INFO_LOGS_H_

#include <map>
#include <memory>
#include <string>

#include "env/core/report/log_sink.h"
#include "leveldb/env.h"

namespace prewal {

// Knows the info log of each open database. LevelDB passes it to no file, but
// asks the Env to create it beside the logs. Thread-safe.
class InfoLogs {
 public:
  // Takes `logger`, and returns one for the database to own in its place.
  leveldb::Logger* Share(const std::string& path, leveldb::Logger* logger);

  // A sink for the database that the file at `path` belongs to.
  core::LogSink SinkFor(const std::string& path);

 private:
  // By directory. Guarded by core::table_mutex.
  std::map<std::string, std::weak_ptr<leveldb::Logger>> loggers_;
};

}  // namespace prewal

#endif  // PREWAL_ENV_LEVELDB_INFO_LOGS_H_
