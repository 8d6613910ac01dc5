#include "tests/scan/engine_log.h"

#include <random>

#include "env/core/format/log_format.h"
#include "rocksdb/comparator.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;

bool IsRecyclable(LogKind kind) {
  return kind == LogKind::kRecyclable || kind == LogKind::kRecyclableTimestamps;
}

bool HasTimestamps(LogKind kind) {
  return kind == LogKind::kTimestamps || kind == LogKind::kRecyclableTimestamps;
}

rdb::Options OptionsFor(LogKind kind) {
  rdb::Options options = StockOptions();
  if (kind == LogKind::kCompressed) options.wal_compression = rdb::kZSTD;
  if (IsRecyclable(kind)) {
    options.recycle_log_file_num = 1;
    options.wal_recovery_mode = RecoveryMode::kSkipAnyCorruptedRecords;
  }
#if ROCKSDB_MAJOR >= 10
  options.track_and_verify_wals = kind == LogKind::kPredecessor;
#endif
  return options;
}

// The next write begins with a record of their timestamp sizes.
void AddFamiliesWithTimestamps([[maybe_unused]] rdb::DB* db,
                               [[maybe_unused]] const std::string& prefix) {
#if ROCKSDB_MAJOR >= 10
  rdb::ColumnFamilyOptions options = StockOptions();
  options.comparator = rdb::BytewiseComparatorWithU64Ts();
  std::vector<rdb::ColumnFamilyHandle*> families;
  ASSERT_OK(db->CreateColumnFamilies(
      options, {prefix + "a", prefix + "b", prefix + "c"}, &families));
  for (auto* family : families) {
    EXPECT_OK(db->DestroyColumnFamilyHandle(family));
  }
#endif
}

}  // namespace

bool EngineWrites(LogKind kind) {
  return ROCKSDB_MAJOR >= 10 ||
         !(HasTimestamps(kind) || kind == LogKind::kPredecessor);
}

EngineLog WriteEngineLog(LogKind kind, const std::string& directory) {
  const Db db = Open(OptionsFor(kind), directory);
  if (kind == LogKind::kPredecessor) {
    PutRange(db.get(), 0, 1);
    EXPECT_OK(db->Flush({}));
  }
  EngineLog log;
  log.path = WalsIn(directory).back();
  log.number = core::WalNumber(log.path).value_or(0);

  std::minstd_rand random(1);
  uint64_t end = 0;
  const auto put = [&](size_t value_bytes) {
    std::string value(value_bytes, '\0');
    for (char& byte : value) byte = static_cast<char>(random() % 127 * 2 + 3);
    EXPECT_OK(db->Put({}, Key(log.write_ends.size()), value));
    log.write_ends.push_back(end = FileSize(log.path));
  };
  // Headers, key and lengths, for a value of 128 bytes to 16 KiB.
  const uint64_t overhead_bytes = IsRecyclable(kind) ? 37 : 33;
  for (uint64_t gap_bytes = 0; end < 3 * core::kMiB && !DbTest::HasFailure();) {
    const uint64_t left_bytes = kBlockBytes - end % kBlockBytes;
    if (left_bytes < 256 || left_bytes > 8000) {
      put(1 + random() % (random() % 16 == 0 ? 70000 : 4000));
      continue;
    }
    gap_bytes = (gap_bytes + 1) % 24;
    put(left_bytes - overhead_bytes - gap_bytes);
    if (HasTimestamps(kind) && gap_bytes % 8 == 4) {
      AddFamiliesWithTimestamps(db.get(), std::to_string(end));
    }
  }
  log.bytes = ReadFile(log.path);
  return log;
}

}  // namespace prewal::test
