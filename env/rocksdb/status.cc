#include "env/rocksdb/status.h"

namespace prewal {

rdb::IOStatus ToStatus(core::Errno error, const char* action,
                       const std::string& path) {
  if (error == 0) return rdb::IOStatus::OK();
  if (error == ESTALE) return rdb::IOStatus::IOError(rdb::IOStatus::kStaleFile);
  const std::string context = std::string(action) + ": " + path;
  const std::string cause = core::ErrnoText(error);
  if (error == ENOENT) return rdb::IOStatus::PathNotFound(context, cause);
  if (error != ENOSPC) return rdb::IOStatus::IOError(context, cause);
  // RocksDB's automatic recovery goes by the subcode and this flag.
  rdb::IOStatus status = rdb::IOStatus::NoSpace(context, cause);
  status.SetRetryable(true);
  return status;
}

}  // namespace prewal
