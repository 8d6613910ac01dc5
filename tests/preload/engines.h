#ifndef PREWAL_TESTS_PRELOAD_ENGINES_H_
#define PREWAL_TESTS_PRELOAD_ENGINES_H_

#include <functional>
#include <memory>
#include <string>

#include "tests/support/test_db.h"

#ifdef PREWAL_TEST_LEVELDB
#include "leveldb/db.h"
#endif

namespace prewal::test {

// A database of either engine, which is open for as long as this lives.
struct Database {
  std::function<bool(int64_t index)> put;  // With a sync.
  std::function<bool(int64_t index)> has;
};

// Throws unless the database opens under the engine's strictest checks.
using OpenDatabase = Database (*)(const std::string& path);

inline Database OpenRocksDb(const std::string& path) {
  rdb::Options options = StockOptions();
  options.wal_recovery_mode = RecoveryMode::kAbsoluteConsistency;
  const std::shared_ptr<rdb::DB> db = Open(options, path);
  return {[db](int64_t index) { return Put(db.get(), index, 200, true).ok(); },
          [db](int64_t index) {
            std::string value;
            return db->Get({}, Key(index), &value).ok();
          }};
}

#ifdef PREWAL_TEST_LEVELDB
inline Database OpenLevelDb(const std::string& path) {
  leveldb::Options options;
  options.create_if_missing = true;
  options.paranoid_checks = true;
  leveldb::DB* opened = nullptr;
  const leveldb::Status status = leveldb::DB::Open(options, path, &opened);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  const std::shared_ptr<leveldb::DB> db(opened);
  return {[db](int64_t index) {
            leveldb::WriteOptions synced;
            synced.sync = true;
            return db->Put(synced, Key(index), Value(index, 200)).ok();
          },
          [db](int64_t index) {
            std::string value;
            return db->Get({}, Key(index), &value).ok();
          }};
}
#endif

}  // namespace prewal::test

#endif  // PREWAL_TESTS_PRELOAD_ENGINES_H_
