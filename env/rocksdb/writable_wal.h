#ifndef PREWAL_ENV_ROCKSDB_WRITABLE_WAL_H_
#define PREWAL_ENV_ROCKSDB_WRITABLE_WAL_H_

#include <memory>
#include <string>

#include "env/core/wal_writer.h"
#include "env/rocksdb/status.h"
#include "rocksdb/file_system.h"

namespace prewal {

// Stands in for RocksDB's POSIX writable file, and answers as it does.
std::unique_ptr<rdb::FSWritableFile> NewWritableWal(
    core::WalWriter writer, const std::string& path,
    const rdb::FileOptions& options);

}  // namespace prewal

#endif  // PREWAL_ENV_ROCKSDB_WRITABLE_WAL_H_
