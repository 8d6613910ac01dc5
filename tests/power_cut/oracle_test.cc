// The oracle that the crash tests rely on.

#include "tests/power_cut/oracle.h"

#include <gtest/gtest.h>

namespace prewal::test {
namespace {

class OracleTest : public testing::Test {
 protected:
  // One write after another: synced, unsynced, unsynced, unsynced.
  OracleTest() {
    for (uint32_t i = 0; i < 4; ++i) {
      aftermath_.writes.push_back({100, i == 0, false, 2 * i + 1, 2 * i + 2});
    }
  }

  CrashedWal& AddWal(const std::vector<size_t>& writes, bool is_marked,
                     bool is_torn) {
    CrashedWal& wal = aftermath_.wals.emplace_back();
    wal.writes = writes;
    wal.scan.marked = is_marked;
    wal.scan.records = writes.size();
    wal.scan.record_end = 200 * writes.size();
    wal.scan.data_end = wal.scan.record_end + (is_torn ? 50 : 0);
    wal.scan.file_bytes = is_marked ? 65536 : wal.scan.data_end;
    return wal;
  }

  bool MayFind(const std::string& writes, Way way = Way::kWithPrewal,
               Strictness strictness = Strictness::kPointInTime) const {
    return JudgeOpening(aftermath_, {way, strictness, {"", writes, ""}})
        .violation.empty();
  }

  bool MayBeRefused(Way way, Strictness strictness) const {
    return JudgeOpening(aftermath_, {way, strictness, {"Corruption", "", ""}})
        .violation.empty();
  }

  Aftermath aftermath_;
};

TEST_F(OracleTest, StaleRecordsExcuseARefusalOnlyWithoutAJournal) {
  CrashedWal& wal = AddWal({0, 1}, false, false);
  wal.value_bytes = {100, 100};
  aftermath_.lacks_journal = true;
  EXPECT_FALSE(MayBeRefused(Way::kWithPrewal, Strictness::kPointInTime));
  wal.writes = {1, 0};
  EXPECT_TRUE(MayBeRefused(Way::kWithPrewal, Strictness::kPointInTime));
  EXPECT_FALSE(MayFind("----"));
  aftermath_.lacks_journal = false;
  EXPECT_FALSE(MayBeRefused(Way::kWithPrewal, Strictness::kPointInTime));
}

TEST_F(OracleTest, TrackingMayRefuseOnlyAWalThatHasLostItsEnd) {
  aftermath_.tracks_wals = true;
  AddWal({0}, false, false);
  CrashedWal& next = AddWal({2}, false, false);
  next.predecessor_bytes = 200;
  EXPECT_FALSE(MayBeRefused(Way::kWithPrewal, Strictness::kAbsolute));
  next.predecessor_bytes = 400;
  EXPECT_TRUE(MayBeRefused(Way::kWithPrewal, Strictness::kAbsolute));
  EXPECT_FALSE(MayBeRefused(Way::kWithPrewal, Strictness::kPointInTime));
}

TEST_F(OracleTest, OnlyTheDiskMayLoseUnsyncedWrites) {
  EXPECT_TRUE(MayFind("+---"));
  EXPECT_FALSE(MayFind("----"));
  aftermath_.accident = Accident::kExit;
  EXPECT_TRUE(MayFind("++++"));
  EXPECT_FALSE(MayFind("+++-"));
}

TEST_F(OracleTest, OnlyRocksDbsSyncCoversOlderWals) {
  aftermath_.writes[2].sync = true;
  AddWal({0}, false, false);
  AddWal({2, 3}, true, false);
  EXPECT_FALSE(MayFind("+-++"));
  aftermath_.engine = Route::Engine::kLevelDb;
  EXPECT_TRUE(MayFind("+-++", Way::kWithPrewal, Strictness::kLenient));
}

TEST_F(OracleTest, OnlyStockMayReplayOverAHoleInPadding) {
  AddWal({0}, true, true);
  EXPECT_TRUE(MayFind("+-++", Way::kWithoutPrewal));
  EXPECT_FALSE(MayFind("+-++", Way::kWithPrewal));
  EXPECT_FALSE(MayFind("+-++", Way::kAfterTrim));
}

TEST_F(OracleTest, PointInTimeStopsAtATornOlderWal) {
  AddWal({0}, false, true);
  AddWal({2, 3}, true, false);
  EXPECT_FALSE(MayFind("+-++"));
  EXPECT_TRUE(MayFind("+-++", Way::kWithPrewal, Strictness::kTolerateTail));
  EXPECT_TRUE(MayBeRefused(Way::kAfterTrim, Strictness::kAbsolute));
}

TEST_F(OracleTest, RefusalsNeedATear) {
  AddWal({0, 1}, true, false);
  EXPECT_FALSE(MayBeRefused(Way::kWithoutPrewal, Strictness::kAbsolute));
  aftermath_.wals.clear();
  AddWal({0, 1}, true, true);
  EXPECT_TRUE(MayBeRefused(Way::kWithoutPrewal, Strictness::kAbsolute));
  EXPECT_TRUE(MayBeRefused(Way::kWithoutPrewal, Strictness::kTolerateTail));
  EXPECT_FALSE(MayBeRefused(Way::kWithPrewal, Strictness::kTolerateTail));
  EXPECT_FALSE(MayBeRefused(Way::kWithoutPrewal, Strictness::kPointInTime));
  EXPECT_FALSE(MayBeRefused(Way::kAfterTrim, Strictness::kAbsolute));
}

TEST_F(OracleTest, TornEndOfTheNewestPresizedWalMustOpen) {
  const auto may_refuse = [&] {
    return MayBeRefused(Way::kWithPrewal, Strictness::kAbsolute);
  };
  AddWal({0, 1}, true, true);
  EXPECT_FALSE(may_refuse());
  AddWal({}, false, false);
  EXPECT_FALSE(may_refuse());
  aftermath_.wals[1].scan.file_bytes = aftermath_.wals[1].scan.record_end = 11;
  EXPECT_FALSE(may_refuse());
  aftermath_.wals[0].stranded = {3};
  EXPECT_TRUE(may_refuse());
  aftermath_.wals[0].stranded.clear();
  AddWal({3}, true, false);
  EXPECT_TRUE(may_refuse());
  aftermath_.wals.clear();
  AddWal({0, 1}, false, true);
  EXPECT_TRUE(may_refuse());
}

TEST_F(OracleTest, OnlyStockMayStumbleOverItsHashBehindAHoleInPadding) {
  const auto may_refuse = [&](Way way) {
    return JudgeOpening(aftermath_, {way,
                                     Strictness::kSkipAny,
                                     {"Write batch content corrupted", "", ""}})
        .violation.empty();
  };
  AddWal({0, 1}, true, true);
  EXPECT_TRUE(may_refuse(Way::kWithoutPrewal));
  EXPECT_FALSE(may_refuse(Way::kWithPrewal));
  EXPECT_FALSE(may_refuse(Way::kAfterTrim));
  EXPECT_FALSE(MayBeRefused(Way::kWithoutPrewal, Strictness::kSkipAny));
}

TEST_F(OracleTest, ATearMayPassForTheEndUnlessARecordFollows) {
  CrashedWal& wal = AddWal({0, 1}, true, true);
  EXPECT_TRUE(MayFind("++--", Way::kWithPrewal, Strictness::kAbsolute));
  wal.stranded = {3};
  EXPECT_FALSE(MayFind("++--", Way::kWithPrewal, Strictness::kAbsolute));
}

}  // namespace
}  // namespace prewal::test
