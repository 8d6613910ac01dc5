#ifndef PREWAL_ENV_LEVELDB_LOG_FILES_H_
#define PREWAL_ENV_LEVELDB_LOG_FILES_H_

#include <exception>
#include <memory>
#include <string>

#include "env/core/wal_reader.h"
#include "env/core/wal_writer.h"
#include "leveldb/env.h"

// The core's writer and reader as LevelDB's files.

namespace prewal {

// Runs `call`, which returns an errno value, and gives the status that
// LevelDB's POSIX Env would. Lets no exception out.
template <typename Call>
leveldb::Status LevelDbStatusOf(const std::string& path, const Call& call) {
  try {
    const core::Errno error = call();
    if (error == 0) return leveldb::Status::OK();
    return error == ENOENT
               ? leveldb::Status::NotFound(path, core::ErrnoText(error))
               : leveldb::Status::IOError(path, core::ErrnoText(error));
  } catch (const std::exception& exception) {
    return leveldb::Status::IOError(path, exception.what());
  }
}

// The caller owns the results.
leveldb::WritableFile* NewWritableLog(core::WalWriter writer,
                                      const std::string& path);
leveldb::SequentialFile* NewSequentialLog(
    std::unique_ptr<core::WalReader> reader, const std::string& path);

}  // namespace prewal

#endif  // PREWAL_ENV_LEVELDB_LOG_FILES_H_
