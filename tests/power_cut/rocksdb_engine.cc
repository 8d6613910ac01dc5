#include "tests/power_cut/engine.h"

namespace prewal::test {
namespace {

PutKey OpenRocksDbForWriting(const std::string& directory,
                             const Workload& workload, bool has_plugin) {
  rdb::Options options =
      has_plugin ? PluginOptions(workload.plugin_options) : StockOptions();
  options.write_buffer_size = workload.write_buffer_bytes;
  options.allow_fallocate = workload.allow_fallocate;
  const std::shared_ptr<rdb::DB> db = Open(options, directory);
  return [db](int64_t key, const Workload::Write& write) {
    rdb::Status status = Put(db.get(), key, write.value_bytes, write.sync);
    // A disk that has failed once may work again.
    if (!status.ok() && db->Resume().ok()) {
      status = Put(db.get(), key, write.value_bytes, write.sync);
    }
    return status.ok() ? "" : status.ToString();
  };
}

Recovery RecoverReadOnly(const std::string& directory, Opening opening) {
  rdb::Options options = opening.has_plugin ? PluginOptions() : StockOptions();
  if (opening.is_strict) {
    options.wal_recovery_mode = RecoveryMode::kTolerateCorruptedTailRecords;
  }
  try {
    const Db db = OpenReadOnly(options, directory);
    const std::unique_ptr<rdb::Iterator> entry(db->NewIterator({}));
    return ReadKeys(entry.get());
  } catch (const std::runtime_error& error) {
    return {error.what(), 0, ""};
  }
}

}  // namespace

Engine RocksDbEngine() { return {OpenRocksDbForWriting, RecoverReadOnly}; }

}  // namespace prewal::test
