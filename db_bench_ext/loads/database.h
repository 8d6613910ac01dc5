#ifndef PREWAL_DB_BENCH_EXT_LOADS_DATABASE_H_
#define PREWAL_DB_BENCH_EXT_LOADS_DATABASE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "prewal/rocksdb.h"
#include "rocksdb/db.h"
#include "tools/measure/experiment.h"

namespace prewal::bench {

namespace rdb = ::ROCKSDB_NAMESPACE;

// Throws unless `status` is OK.
void Check(const rdb::Status& status);

// The RocksDB of one arm. Its files go with the object.
class Database {
 public:
  // `arm` is "stock", "stock_again", "recycled_cold", "recycled_warm", a mode,
  // or "prealloc" for zeros with prealloc_bytes=64M. `prewal_options` are added
  // to those of the plugin's arms. Throws if there is no such arm.
  Database(const std::string& directory, const std::string& arm,
           const std::string& prewal_options);
  Database(const Database&) = delete;
  ~Database();

  const std::string& path() const { return path_; }
  bool uses_prewal() const { return env_ != nullptr; }

  // These apply at the next Open.
  rdb::Options& options() { return options_; }

  void Open();
  void Close();
  void Destroy();
  rdb::DB* operator->() const { return db_.get(); }

  // A few keys are written over and over, so that a memtable's flush is tiny
  // and the WAL is all that the disk sees.
  void Put(uint64_t index, const std::string& value, bool sync);

  // Starts a new WAL without waiting for the flush.
  void SwitchWal();

  // Runs `load`, then waits for flushes and compactions, which would disturb
  // the next arm. In a plugin's arm, throws unless the plugin was there.
  Sample Measure(const std::function<Sample()>& load);

 private:
  std::string path_;
  std::unique_ptr<rdb::Env> env_;
  rdb::Options options_;
  std::unique_ptr<rdb::DB> db_;
};

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_LOADS_DATABASE_H_
