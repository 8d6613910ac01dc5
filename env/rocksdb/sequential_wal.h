#ifndef PREWAL_ENV_ROCKSDB_SEQUENTIAL_WAL_H_
#define PREWAL_ENV_ROCKSDB_SEQUENTIAL_WAL_H_

#include <memory>
#include <string>
#include <utility>

#include "env/core/wal_reader.h"
#include "env/rocksdb/status.h"
#include "rocksdb/file_system.h"

namespace prewal {

// Reads a WAL that is, or may become, padded. It has no buffer, which would go
// on serving zeros after the writer had replaced them.
class SequentialWal final : public rdb::FSSequentialFile {
 public:
  SequentialWal(std::unique_ptr<core::WalReader> reader, std::string path)
      : reader_(std::move(reader)), path_(std::move(path)) {}

  rdb::IOStatus Read(size_t bytes, const rdb::IOOptions& /*options*/,
                     rdb::Slice* result, char* scratch,
                     rdb::IODebugContext* /*dbg*/) override {
    return Guarded([&] {
      size_t read_bytes = 0;
      const core::Errno error = reader_->Read(bytes, scratch, &read_bytes);
      *result = rdb::Slice(scratch, read_bytes);
      return ToStatus(error, "While reading file sequentially", path_);
    });
  }

  rdb::IOStatus Skip(uint64_t bytes) override {
    reader_->Skip(bytes);
    return rdb::IOStatus::OK();
  }

  // Dropping a live WAL's pages would make its writer read them again.
  rdb::IOStatus InvalidateCache(size_t /*offset*/, size_t /*length*/) override {
    return rdb::IOStatus::OK();
  }

 private:
  const std::unique_ptr<core::WalReader> reader_;
  const std::string path_;
};

}  // namespace prewal

#endif  // PREWAL_ENV_ROCKSDB_SEQUENTIAL_WAL_H_
