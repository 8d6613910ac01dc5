#include <filesystem>

#include "db_bench_ext/harness/activity.h"
#include "db_bench_ext/loads/loads.h"
#include "leveldb/db.h"
#include "prewal/leveldb.h"

namespace prewal::bench {
namespace {

void Check(const leveldb::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

class LevelDb {
 public:
  explicit LevelDb(const LoadSpec& spec)
      : spec_(spec), path_(spec.directory + "/leveldb_" + spec.arm) {
    leveldb::Options options;
    options.create_if_missing = true;
    options.write_buffer_size = spec.WriteBufferBytes();
    if (const auto plugin = PrewalOptionsOf(spec.arm, spec.prewal_options)) {
      Check(NewEnv(*plugin, &env_));
      options.env = env_.get();
    }
    leveldb::DB* db = nullptr;
    Check(leveldb::DB::Open(options, path_, &db));
    db_.reset(db);
  }
  LevelDb(const LevelDb&) = delete;
  ~LevelDb() {
    db_.reset();
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  Sample Run() {
    leveldb::WriteOptions synced;
    synced.sync = true;
    const std::string value(spec_.value_bytes, 'v');
    const auto load = [&] {
      return TimeWriters(spec_, [&](uint64_t index) {
        Check(db_->Put(synced, std::to_string(index), value));
      });
    };
    return env_ ? MeasureWithProof(path_, GetLevelDbStats, load) : load();
  }

 private:
  LoadSpec spec_;
  std::string path_;
  std::unique_ptr<leveldb::Env> env_;
  std::unique_ptr<leveldb::DB> db_;
};

}  // namespace

Arm LevelDbLoad(const LoadSpec& spec) {
  return {spec.arm,
          [db = std::make_shared<LevelDb>(spec)] { return db->Run(); }};
}

}  // namespace prewal::bench
