#include "db_bench_ext/loads/database.h"

#include <filesystem>
#include <thread>

#include "db_bench_ext/harness/activity.h"
#include "rocksdb/version.h"

namespace prewal::bench {

void Check(const rdb::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

Database::Database(const std::string& directory, const std::string& arm,
                   const std::string& prewal_options)
    : path_(directory + "/" + arm) {
  options_.create_if_missing = true;
  options_.compression = rdb::kNoCompression;
  options_.avoid_flush_during_shutdown = true;
  if (arm == "recycled_cold" || arm == "recycled_warm") {
    options_.recycle_log_file_num = 2;
  } else if (const auto plugin = PrewalOptionsOf(arm, prewal_options)) {
    Check(NewEnv(*plugin, &env_));
    options_.env = env_.get();
  }
}

Database::~Database() { Destroy(); }

void Database::Open() {
  std::filesystem::create_directories(path_);
#if ROCKSDB_MAJOR >= 10
  Check(rdb::DB::Open(options_, path_, &db_));
#else
  rdb::DB* db = nullptr;
  Check(rdb::DB::Open(options_, path_, &db));
  db_.reset(db);
#endif
  if (db_->GetDBOptions().recycle_log_file_num !=
      options_.recycle_log_file_num) {
    throw std::runtime_error(
        "this RocksDB turns recycle_log_file_num off; the recycled arms need "
        "9.1 or later");
  }
}

void Database::Close() { db_.reset(); }

void Database::Destroy() {
  Close();
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void Database::Put(uint64_t index, const std::string& value, bool sync) {
  rdb::WriteOptions options;
  options.sync = sync;
  const char key = static_cast<char>('a' + index % 2);
  Check(db_->Put(options, {&key, 1}, value));
}

void Database::SwitchWal() {
  rdb::FlushOptions options;
  options.wait = false;
  options.allow_write_stall = true;
  Check(db_->Flush(options));
}

Sample Database::Measure(const std::function<Sample()>& load) {
  const Sample sample = uses_prewal()
                            ? MeasureWithProof(
                                  path_, [] { return GetStats(); }, load)
                            : load();
  const auto has = [&](const char* property) {
    uint64_t count = 0;
    return db_ && db_->GetAggregatedIntProperty(property, &count) && count > 0;
  };
  while (has("rocksdb.num-immutable-mem-table") ||
         has("rocksdb.num-running-compactions")) {
    if (has("rocksdb.background-errors"))
      throw std::runtime_error("a flush failed; is the disk full?");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return sample;
}

}  // namespace prewal::bench
