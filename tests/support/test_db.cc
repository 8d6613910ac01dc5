#include "tests/support/test_db.h"

#include <stdexcept>

#include "rocksdb/convenience.h"

namespace prewal::test {
namespace {

void Check(const rdb::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// Calls `open` with the kind of result that this RocksDB wants.
template <typename Opener>
rdb::Status OpenWith(const Opener& open, Db* db) {
#if ROCKSDB_MAJOR >= 10
  return open(db);
#else
  rdb::DB* raw = nullptr;
  rdb::Status status = open(&raw);
  db->reset(raw);
  return status;
#endif
}

}  // namespace

rdb::Options StockOptions() {
  rdb::Options options;
  options.create_if_missing = true;
  options.compression = rdb::kNoCompression;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

rdb::Options PluginOptions(const std::string& options) {
  if (IsPreloaded()) return StockOptions();
  Register();
  rdb::Options result = StockOptions();
  rdb::ConfigOptions config;
  config.ignore_unsupported_options = false;
  Check(
      rdb::Env::CreateFromString(config, "id=prewal;" + options, &result.env));
  return result;
}

rdb::Status TryOpen(const rdb::Options& options, const std::string& path,
                    Db* db) {
  return OpenWith([&](auto* out) { return rdb::DB::Open(options, path, out); },
                  db);
}

Db Open(const rdb::Options& options, const std::string& path) {
  Db db;
  Check(TryOpen(options, path, &db));
  return db;
}

Db OpenSecondary(const rdb::Options& options, const std::string& path) {
  Db db;
  Check(OpenWith(
      [&](auto* out) {
        return rdb::DB::OpenAsSecondary(options, path, path + ".secondary",
                                        out);
      },
      &db));
  return db;
}

Db OpenReadOnly(const rdb::Options& options, const std::string& path) {
  Db db;
  Check(OpenWith(
      [&](auto* out) { return rdb::DB::OpenForReadOnly(options, path, out); },
      &db));
  return db;
}

std::string Key(int64_t index) {
  const std::string digits = std::to_string(index);
  return std::string(10 - digits.size(), '0') + digits;
}

std::string Value(int64_t index, size_t bytes) {
  std::string value(bytes, static_cast<char>('A' + index % 50));
  return value;
}

rdb::Status Put(rdb::DB* db, int64_t index, size_t value_bytes, bool sync) {
  rdb::WriteOptions options;
  options.sync = sync;
  return db->Put(options, Key(index), Value(index, value_bytes));
}

void PutRange(rdb::DB* db, int64_t from, int64_t to, size_t value_bytes,
              bool sync) {
  for (int64_t index = from; index < to; ++index) {
    ASSERT_OK(Put(db, index, value_bytes, sync));
  }
}

int64_t CountPrefix(rdb::DB* db) {
  int64_t count = 0;
  const std::unique_ptr<rdb::Iterator> entry(db->NewIterator({}));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next(), ++count) {
    if (entry->key() != Key(count) ||
        entry->value() != Value(count, entry->value().size())) {
      return kGap;
    }
  }
  Check(entry->status());
  return count;
}

int64_t Recover(rdb::Options options, const std::string& path,
                RecoveryMode mode) {
  const ScratchDir copy(ScratchDir::Medium::kMemoryIfPossible);
  SnapshotDirectory(path, copy.path());
  options.wal_recovery_mode = mode;
  Db db;
  return TryOpen(options, copy.path(), &db).ok() ? CountPrefix(db.get())
                                                 : kRefused;
}

DirectoryStats StatsOf(const std::string& wal_directory) {
  DirectoryStats stats;
  Check(GetStats(wal_directory, &stats));
  return stats;
}

}  // namespace prewal::test
