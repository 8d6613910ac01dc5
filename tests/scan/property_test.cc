// The scan, on logs that the real engine wrote.

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

#include "tests/scan/engine_log.h"
#include "tests/scan/scan_bytes.h"
#include "tests/support/log_builder.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;
using core::kSectorBytes;
using core::LogScan;
using core::Verdict;

// In [from, to), whatever RapidCheck's current size.
uint64_t Pick(uint64_t from, uint64_t to) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(from, to));
}

bool IsRecyclableAt(std::string_view log, uint64_t offset) {
  return offset + core::kHeaderBytes <= log.size() &&
         core::DecodeHeader(log.substr(offset)).recyclable();
}

class EngineLogTest : public DbTest,
                      public testing::WithParamInterface<LogKind> {
 protected:
  void SetUp() override {
    if (!EngineWrites(GetParam())) GTEST_SKIP() << "needs RocksDB 10 or later";
    log_ = WriteEngineLog(GetParam(), path_);
  }

  LogScan Scan(std::string_view file) const {
    return ScanBytes(file, log_.number);
  }

  uint64_t WritesWithin(uint64_t bytes) const {
    const auto& ends = log_.write_ends;
    return std::upper_bound(ends.begin(), ends.end(), bytes) - ends.begin();
  }

  // The log as it was after some write.
  std::string PickPrefix() const {
    const auto& ends = log_.write_ends;
    return log_.bytes.substr(0, ends[Pick(0, ends.size())]);
  }

  // In [from, to): anywhere, or among the headers at a write's or block's end.
  uint64_t PickOffset(uint64_t from, uint64_t to) const {
    uint64_t offset = Pick(from, to);
    const uint64_t anchor = Pick(0, 3);
    if (anchor == 0) return offset;
    offset = anchor == 1 ? log_.write_ends[WritesWithin(offset)]
                         : core::RoundUp(offset, kBlockBytes);
    return std::clamp(std::max<uint64_t>(offset + Pick(0, 32), 16) - 16, from,
                      to - 1);
  }

  void AssertCrashIsRecognised(const std::string& file) const {
    const uint64_t intact_bytes = FirstDifference(log_.bytes, file);
    const LogScan scan = Scan(file);
    RC_ASSERT(scan.verdict == Verdict::kClean ||
              scan.verdict == Verdict::kTorn);
    RC_ASSERT(scan.records == WritesWithin(intact_bytes));
    RC_ASSERT(scan.ShownBytes() >= scan.record_end);
    RC_ASSERT(scan.ShownBytes() <= intact_bytes + 1);
  }

  bool StockRefuses(std::string_view file) const {
    WriteFile(log_.path, file);
    return Recover(StockOptions(), path_,
                   RecoveryMode::kTolerateCorruptedTailRecords) == kRefused;
  }

  EngineLog log_;
};

TEST_P(EngineLogTest, HoldsTheRecordsOfItsKind) {
  std::set<int> block_starts;
  bool has_long_padding = false;
  for (size_t start = 0; start + 7 < log_.bytes.size(); start += kBlockBytes) {
    block_starts.insert(static_cast<uint8_t>(log_.bytes[start + 6]));
    has_long_padding |=
        start > 0 && core::IsBlank(log_.bytes.substr(start - 12, 12));
  }
  constexpr int kTypeByKind[] = {1, 9, 5, 10, 11, 130};
  const int type = kTypeByKind[static_cast<int>(GetParam())];
  EXPECT_EQ(block_starts.count(type), 1U);
  EXPECT_EQ(has_long_padding, type == 10 || type == 11);
}

TEST_P(EngineLogTest, PaddedLogEndsExactlyAtItsLastWrite) {
  EXPECT_TRUE(rc::check([&] {
    const std::string log = PickPrefix();
    const LogScan scan = Scan(Padded(log));
    RC_ASSERT(scan.verdict == Verdict::kClean);
    RC_ASSERT(scan.ShownBytes() == log.size());
    RC_ASSERT(scan.records == WritesWithin(log.size()));
  }));
}

TEST_P(EngineLogTest, AnyCutIsCleanOrTorn) {
  EXPECT_TRUE(rc::check([&] {
    const std::string cut =
        log_.bytes.substr(0, PickOffset(0, log_.bytes.size()));
    AssertCrashIsRecognised(Padded(cut));
    AssertCrashIsRecognised(cut);
  }));
}

TEST_P(EngineLogTest, AnyLostSectorsAreCleanOrTorn) {
  EXPECT_TRUE(rc::check([&] {
    std::string log = PickPrefix();
    // The least that PaddedFile has synced: its limit counts from the block
    // before, where the damaged fragment or its padding may begin.
    const uint64_t synced_bytes =
        log.size() <= core::kMaxUnsyncedBytes
            ? 0
            : core::RoundUp(log.size() - core::kMaxUnsyncedBytes, kBlockBytes) +
                  kBlockBytes;
    for (uint64_t runs = Pick(1, 8); runs > 0; --runs) {
      const uint64_t first =
          PickOffset(synced_bytes, log.size()) / kSectorBytes;
      const uint64_t count = Pick(1, 1 + (1 << Pick(0, 9)));
      for (uint64_t sector = first; sector < first + count; ++sector) {
        LoseSectorFrom(sector * kSectorBytes, &log);
      }
    }
    AssertCrashIsRecognised(Padded(log));
  }));
}

TEST_P(EngineLogTest, FlippedBitIsShownWhereStockReportsIt) {
  EXPECT_TRUE(rc::check([&] {
    std::string log = PickPrefix();
    const uint64_t reach_bytes = std::min(log.size(), 1UL << Pick(10, 23));
    log[PickOffset(log.size() - reach_bytes, log.size())] ^= 1 << Pick(0, 8);
    const LogScan scan = Scan(Padded(log));
    if (scan.ShownBytes() >= log.size()) return;
    RC_ASSERT(scan.verdict == Verdict::kTorn);
    // Zeros at the log's or a sector's end look like a write that was lost.
    RC_PRE(log.back() != 0);
    RC_PRE(log[std::min(scan.damage_offset | (kSectorBytes - 1),
                        log.size() - 1)] != 0);
    // RocksDB 11 reads for ever once a legacy fragment has turned recyclable.
    RC_PRE(IsRecyclableAt(log_.bytes, scan.damage_offset) ||
           !IsRecyclableAt(log, scan.damage_offset));
    RC_TAG("cut");
    RC_ASSERT(StockRefuses(log.substr(0, scan.ShownBytes())) ||
              !StockRefuses(log));
  }));
}

std::string NameOf(const testing::TestParamInfo<LogKind>& kind) {
  constexpr const char* kNames[] = {
      "Plain",      "Compressed",           "Recyclable",
      "Timestamps", "RecyclableTimestamps", "Predecessor"};
  return kNames[kind.index];
}

INSTANTIATE_TEST_SUITE_P(Kinds, EngineLogTest,
                         testing::Values(LogKind::kPlain, LogKind::kCompressed,
                                         LogKind::kRecyclable,
                                         LogKind::kTimestamps,
                                         LogKind::kRecyclableTimestamps,
                                         LogKind::kPredecessor),
                         NameOf);

using RecycledLogTest = DbTest;

TEST_F(RecycledLogTest, OlderLogsRecordsAreNeverCut) {
  rdb::Options options = StockOptions();
  options.recycle_log_file_num = 1;
  options.wal_recovery_mode = RecoveryMode::kSkipAnyCorruptedRecords;
  const Db db = Open(options, path_);
  // A Flush may return before its WAL is offered for reuse.
  ASSERT_TRUE(Eventually([&] {
    PutRange(db.get(), 0, 100, 200, false);
    return db->Flush({}).ok() && FileSize(Wal()) > 0;
  }));
  PutRange(db.get(), 0, 10, 200, false);
  const std::string file = Padded(ReadFile(Wal()));
  const LogScan scan = ScanBytes(file, core::WalNumber(Wal()));
  EXPECT_EQ(scan.verdict, Verdict::kRecycled);
  EXPECT_EQ(scan.records, 10U);
  EXPECT_EQ(scan.ShownBytes(), file.size());
}

}  // namespace
}  // namespace prewal::test
