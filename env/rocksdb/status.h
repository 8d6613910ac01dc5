#ifndef PREWAL_ENV_ROCKSDB_STATUS_H_
#define PREWAL_ENV_ROCKSDB_STATUS_H_

#include <exception>
#include <string>

#include "env/core/os/io.h"
#include "rocksdb/io_status.h"

namespace prewal {

namespace rdb = ::ROCKSDB_NAMESPACE;

// The status that RocksDB's POSIX file system gives for `error`.
rdb::IOStatus ToStatus(core::Errno error, const char* action,
                       const std::string& path);

// Runs `call`, which returns an IOStatus, and lets no exception out.
template <typename Call>
rdb::IOStatus Guarded(const Call& call) {
  try {
    return call();
  } catch (const std::exception& exception) {
    return rdb::IOStatus::IOError("prewal", exception.what());
  }
}

}  // namespace prewal

#endif  // PREWAL_ENV_ROCKSDB_STATUS_H_
