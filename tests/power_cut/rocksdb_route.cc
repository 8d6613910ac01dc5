#include "tests/power_cut/route.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

Recovery RecoverWith(const std::string& name, bool has_plugin,
                     RecoveryMode mode, const std::string& directory) {
  Recovery recovery;
  recovery.name = name;
  recovery.has_plugin = has_plugin;
  recovery.is_strict = mode != RecoveryMode::kPointInTimeRecovery;
  rdb::Options options = has_plugin ? PluginOptions() : StockOptions();
  options.wal_recovery_mode = mode;
  try {
    const Db db = OpenReadOnly(options, directory);
    const std::unique_ptr<rdb::Iterator> entry(db->NewIterator({}));
    int64_t& count = recovery.prefix_keys;
    for (entry->SeekToFirst();
         entry->Valid() && entry->key() == Key(count) &&
         entry->value() == Value(count, entry->value().size());
         entry->Next()) {
      ++count;
    }
    if (entry->Valid()) recovery.stray_key = entry->key().ToString();
    if (!entry->status().ok()) recovery.refusal = entry->status().ToString();
  } catch (const std::runtime_error& error) {
    recovery.refusal = error.what();
  }
  return recovery;
}

class RocksDb : public Route {
 public:
  std::vector<std::string> WriterCommand() const override {
    return {PREWAL_TEST_ROCKSDB_WRITER};
  }

  std::vector<Recovery> Recover(const std::string& directory) const override {
    return {RecoverWith("plugin, point in time", true,
                        RecoveryMode::kPointInTimeRecovery, directory),
            RecoverWith("plugin, tolerating a bad tail", true,
                        RecoveryMode::kTolerateCorruptedTailRecords, directory),
            RecoverWith("stock, point in time", false,
                        RecoveryMode::kPointInTimeRecovery, directory)};
  }
};

}  // namespace

const Route& RocksDbRoute() {
  static const RocksDb route;
  return route;
}

}  // namespace prewal::test
