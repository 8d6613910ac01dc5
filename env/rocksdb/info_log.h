#ifndef PREWAL_ENV_ROCKSDB_INFO_LOG_H_
#define PREWAL_ENV_ROCKSDB_INFO_LOG_H_

#include <memory>

#include "env/core/report/log_sink.h"
#include "env/rocksdb/status.h"
#include "rocksdb/env.h"

namespace prewal {

// The use of a database's info log, for as long as RocksDB has a WAL open or is
// opening one. It closes the log after its WALs, and a line that the background
// wrote then would crash the process.
class InfoLogLoan {
 public:
  explicit InfoLogLoan(std::weak_ptr<rdb::Logger> log);
  InfoLogLoan(InfoLogLoan&&) = default;
  ~InfoLogLoan() { End(); }

  // May be kept for ever. It drops its lines once the loan has ended, and in a
  // forked child.
  core::LogSink Sink() const;

  // Waits for a line that is being written.
  void End();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace prewal

#endif  // PREWAL_ENV_ROCKSDB_INFO_LOG_H_
