#ifndef PREWAL_TESTS_SUPPORT_TEST_DB_H_
#define PREWAL_TESTS_SUPPORT_TEST_DB_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>

#include "env/rocksdb/status.h"
#include "prewal/rocksdb.h"
#include "rocksdb/db.h"
#include "rocksdb/version.h"
#include "tests/support/files.h"
#include "tests/support/hooked_kernel.h"

#define ASSERT_OK(status) ASSERT_EQ((status).ToString(), "OK")
#define EXPECT_OK(status) EXPECT_EQ((status).ToString(), "OK")

namespace prewal::test {

using Db = std::unique_ptr<rdb::DB>;
using RecoveryMode = rdb::WALRecoveryMode;

constexpr RecoveryMode kRecoveryModes[] = {
    RecoveryMode::kTolerateCorruptedTailRecords,
    RecoveryMode::kAbsoluteConsistency, RecoveryMode::kPointInTimeRecovery,
    RecoveryMode::kSkipAnyCorruptedRecords};

rdb::Options StockOptions();
// With the Env that the object registry makes of "id=prewal;" + `options`.
// Under the preload, stock's.
rdb::Options PluginOptions(const std::string& options = "");

rdb::Status TryOpen(const rdb::Options& options, const std::string& path,
                    Db* db);
// These throw if they fail.
Db Open(const rdb::Options& options, const std::string& path);
Db OpenSecondary(const rdb::Options& options, const std::string& path);
Db OpenReadOnly(const rdb::Options& options, const std::string& path);

// Keys sort by their index. A value depends on its key, and has no zero byte.
std::string Key(int64_t index);
std::string Value(int64_t index, size_t bytes);
rdb::Status Put(rdb::DB* db, int64_t index, size_t value_bytes, bool sync);

// Puts the keys in [from, to), expecting success.
void PutRange(rdb::DB* db, int64_t from, int64_t to, size_t value_bytes = 200,
              bool sync = true);

constexpr int64_t kRefused = -1;
constexpr int64_t kGap = -2;

// n if the database holds exactly the keys below n, each with its value; else
// kGap.
int64_t CountPrefix(rdb::DB* db);

// Opens a copy of the directory: kRefused, or what CountPrefix says.
int64_t Recover(rdb::Options options, const std::string& path,
                RecoveryMode mode);

DirectoryStats StatsOf(const std::string& wal_directory);

class DbTest : public testing::Test {
 protected:
  std::string Wal() const { return WalsIn(path_).back(); }

  HookedKernel& kernel_ = HookedKernel::Install();
  ScratchDir dir_;
  const std::string path_ = dir_ / "db";
  const std::string stock_path_ = dir_ / "stock";
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SUPPORT_TEST_DB_H_
