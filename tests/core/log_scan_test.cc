// Each row of the decision table in env/core/format/log_scan.h.

#include "env/core/format/log_scan.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <tuple>

#include "env/core/format/framing.h"
#include "tests/support/files.h"
#include "tests/support/hooked_kernel.h"
#include "tests/support/log_builder.h"

namespace prewal::core {
namespace {

using test::LogBuilder;
using test::Padded;
using test::Skipped;

constexpr uint32_t kLogNumber = 7;

LogScan Scan(std::string_view file) {
  LogScanner scanner(kLogNumber);
  for (size_t offset = 0; offset < file.size(); offset += kBlockBytes) {
    scanner.AddBlock(file.substr(offset, kBlockBytes));
  }
  return scanner.Finish();
}

std::string Zeroed(std::string file, size_t from, size_t to) {
  return file.replace(from, to - from, to - from, '\0');
}

// The parameter says whether the headers are recyclable.
class LogScanTest : public testing::TestWithParam<bool> {
 protected:
  static LogBuilder NewLog() {
    return LogBuilder(GetParam() ? std::optional(kLogNumber) : std::nullopt);
  }

  // Adds a record, and returns where it starts.
  size_t Add(size_t payload_bytes) {
    const size_t start = log_.size();
    log_.Add(payload_bytes);
    return start;
  }

  std::string File() const { return Padded(log_.bytes()); }

  static void ExpectClean(const std::string& file, uint64_t end) {
    EXPECT_EQ(Scan(file).verdict, Verdict::kClean);
    EXPECT_EQ(Scan(file).ShownBytes(), end);
  }
  static void ExpectTorn(const std::string& file, uint64_t offset) {
    EXPECT_EQ(Scan(file).verdict, Verdict::kTorn);
    EXPECT_EQ(Scan(file).ShownBytes(), offset + 1);
  }
  static void ExpectRot(const std::string& file, uint64_t offset) {
    EXPECT_EQ(Scan(file).verdict, Verdict::kCorrupt);
    EXPECT_EQ(Scan(file).damage_offset, offset);
    EXPECT_EQ(Scan(file).ShownBytes(), file.size());
  }

  const size_t header_bytes_ = GetParam() ? 11 : 7;
  LogBuilder log_ = NewLog();
};

INSTANTIATE_TEST_SUITE_P(Headers, LogScanTest, testing::Bool(),
                         [](const auto& test) {
                           return test.param ? "Recyclable" : "Legacy";
                         });

// XFS zeroes the rest of the last block before it changes the size.
TEST_P(LogScanTest, TearIsStillOneAfterACrashInItsCut) {
  Add(100);
  const size_t torn = Add(9000);
  Add(100);
  const std::string file = Zeroed(File(), 8192, 8704);
  ExpectTorn(file, torn);
  ASSERT_NE(file[torn], '\0');
  ExpectTorn(Zeroed(file, torn + 1, 4096), torn);
  ExpectRot(Zeroed(File(), torn + 1, torn + 100), torn);
}

TEST_P(LogScanTest, OnlyAWholeRecordBehindATearKeepsItShown) {
  Add(100);
  const size_t torn = Add(2000);
  const size_t small = Add(2000);
  Add(3 * kBlockBytes);
  const std::string file = Zeroed(File(), torn, 1024);
  const auto shown_as_newest = [](const std::string& bytes) {
    LogScan scan = Scan(bytes);
    scan.is_newest = true;
    return scan.ShownBytes();
  };
  const std::string without_small = Zeroed(file, small, small + 512);
  EXPECT_EQ(shown_as_newest(without_small), torn + 1);
  for (size_t block = 0; block < 4; ++block) {
    const size_t hole = block * kBlockBytes + (block == 0 ? 8192 : 512);
    EXPECT_EQ(shown_as_newest(Zeroed(file, hole, hole + 512)), torn + 1);
    EXPECT_EQ(shown_as_newest(Zeroed(without_small, hole, hole + 512)), torn);
  }
}

// Compression ends fragments anywhere. If a header fits behind one, so does a
// part of the record.
TEST_P(LogScanTest, RecordThatLostTheLastBytesOfABlockIsNotWhole) {
  const uint8_t first = header_bytes_ == kHeaderBytes ? 2 : 6;
  const uint8_t middle = first + 1;
  const uint8_t last = first + 2;
  Add(2000);
  log_.AddUnsplit(first,
                  std::string(kBlockBytes - log_.size() - header_bytes_, 'x'));
  for (size_t left_bytes = 0; left_bytes < 16; ++left_bytes) {
    LogBuilder log = log_;
    log.AddUnsplit(middle,
                   std::string(kBlockBytes - header_bytes_ - left_bytes, 'x'));
    log.AddUnsplit(last, std::string(100, 'x'));
    EXPECT_EQ(Scan(Zeroed(Padded(log.bytes()), 512, 1024)).record_follows,
              left_bytes < header_bytes_)
        << left_bytes;
  }
}

TEST_P(LogScanTest, OnlyZerosIsEmpty) { ExpectClean(File(), 0); }

TEST_P(LogScanTest, RecordsThenZerosEndCleanly) {
  log_.AddUnsplit(9, "zstd");
  log_.AddUnsplit(GetParam() ? 131 : 130, "predecessor");
  log_.AddUnsplit(GetParam() ? 11 : 10, "timestamps");
  for (const size_t bytes : {0, 1, 100, 100000, 7}) Add(bytes);
  ExpectClean(File(), log_.size());
  EXPECT_EQ(Scan(File()).records, 5U);
}

TEST_P(LogScanTest, PayloadMayEndInZeros) {
  log_.Add("x" + std::string(3 * kBlockBytes, '\0'));
  ExpectClean(File(), log_.size());
  EXPECT_FALSE(Scan(log_.bytes()).marked);
}

TEST_P(LogScanTest, ShortPaddingIsLegalButIsNotPartOfTheEnd) {
  for (size_t left_bytes = 0; left_bytes <= header_bytes_; ++left_bytes) {
    log_.FillBlockUpTo(left_bytes);
    ExpectClean(File(), log_.size());
    Add(10);
    ExpectClean(File(), log_.size());
  }
}

TEST_P(LogScanTest, LongPaddingIsLegalBeforeARecordThatDidNotFit) {
  for (const int type : {10, 130}) {
    log_.FillBlockUpTo(30);
    log_.AddUnsplit(GetParam() ? type + 1 : type, std::string(24, 't'));
    Add(10);
    ExpectClean(File(), log_.size());
  }
}

TEST_P(LogScanTest, ZerosBeforeARecordThatWouldHaveFittedAreAHole) {
  log_.FillBlockUpTo(100);
  const size_t lost = Add(100 - header_bytes_);
  log_.AddUnsplit(GetParam() ? 11 : 10, "small");
  ExpectTorn(Zeroed(File(), lost, kBlockBytes), lost);
}

TEST_P(LogScanTest, HoleBeforeANewBlockIsTorn) {
  log_.FillBlockUpTo(header_bytes_ + 1);
  const size_t lost = Add(1);
  Add(100);
  ExpectTorn(Zeroed(File(), lost, kBlockBytes), lost);
}

TEST_P(LogScanTest, RecordCutAtAnyByteIsTorn) {
  Add(480);
  const size_t last = Add(60);
  for (size_t cut = last + 1; cut < log_.size(); ++cut) {
    ExpectTorn(Zeroed(File(), cut, log_.size()), last);
  }
}

TEST_P(LogScanTest, RecordCutAtABlockEndKeepsItsFragments) {
  Add(100);
  const size_t last = Add(2 * kBlockBytes);
  const std::string file = Zeroed(File(), kBlockBytes, log_.size());
  EXPECT_EQ(Scan(file).verdict, Verdict::kTorn);
  EXPECT_EQ(Scan(file).ShownBytes(), kBlockBytes);
  EXPECT_EQ(Scan(file).record_end, last);
}

TEST_P(LogScanTest, AnyLostSectorOfARecordIsTorn) {
  // The second start splits the header between two sectors.
  for (const size_t start : {300, 4096 + 509}) {
    Add(start - log_.size() - header_bytes_);
    Add(2000);
    const size_t end = log_.size();
    Add(600);
    for (size_t from = start; from < end; from = RoundUp(from + 1, 512)) {
      ExpectTorn(Zeroed(File(), from, RoundUp(from + 1, 512)), start);
    }
  }
}

// As a page that was on its way to the disk while the record was copied in.
TEST_P(LogScanTest, BlankStartIsTornUnlessARecordFollows) {
  Add(100);
  const size_t last = Add(300);
  for (size_t to = last + kHeaderBytes; to < log_.size(); ++to) {
    ExpectTorn(Zeroed(File(), last, to), last);
  }
  ExpectRot(Zeroed(File(), last, last + 4), last);
  Add(100);
  ExpectRot(Zeroed(File(), last, 256), last);
}

TEST_P(LogScanTest, LostSectorIsCorruptionOnceMoreThanTwoMebibytesFollow) {
  Add(100);
  const size_t damaged = Add(2000);
  while (log_.size() < kMaxUnsyncedBytes) log_.FillBlockUpTo(0);
  Add(damaged - header_bytes_);
  ExpectTorn(Zeroed(File(), 512, 1024), damaged);
  Add(1);
  ExpectRot(Zeroed(File(), 512, 1024), damaged);
}

TEST_P(LogScanTest, FlippedBitIsRot) {
  Add(100);
  for (const size_t record : {Add(100), Add(100)}) {
    std::string file = File();
    file[record + 50] ^= 4;
    ExpectRot(file, record);
  }
}

TEST_P(LogScanTest, StrayByteFarIntoThePaddingIsCorruption) {
  Add(100);
  ExpectRot(Padded(log_.bytes() + std::string(3 * kMiB, '\0') + "x"),
            log_.size());
}

TEST_P(LogScanTest, UnmarkedFileIsShownWhole) {
  Add(100);
  for (const size_t size_bytes :
       {size_t{50}, kBlockBytes, 3 * kBlockBytes + 1}) {
    std::string file = log_.bytes();
    file.resize(size_bytes);
    EXPECT_EQ(Scan(file).ShownBytes(), size_bytes);
  }
}

TEST_P(LogScanTest, LogGoesOnBehindASkip) {
  for (size_t left_bytes = 0; left_bytes < 26; ++left_bytes) {
    for (const size_t metadata_bytes : {0, 12}) {
      for (const size_t payload_bytes : {1, 20, 40000}) {
        LogBuilder log = log_;
        log.FillBlockUpTo(left_bytes);
        const size_t skip = log.size();
        if (metadata_bytes > 0) {
          log.AddUnsplit(GetParam() ? 11 : 10,
                         std::string(metadata_bytes, 't'));
        }
        log.Add(payload_bytes);
        log.Add(20);
        const std::string file = Skipped(log.bytes(), skip);
        SCOPED_TRACE(testing::PrintToString(
            std::tie(left_bytes, metadata_bytes, payload_bytes)));
        ExpectClean(file, file.size());
        ExpectClean(Padded(file), file.size());
        EXPECT_EQ(Scan(file).records, 3U);
        EXPECT_EQ(Scan(file).skips, 1U);
      }
    }
  }
}

TEST_P(LogScanTest, SkipDoesNotExcuseTheLossOfARecordBeforeIt) {
  Add(100);
  for (size_t payload_bytes = 20; payload_bytes < 34; ++payload_bytes) {
    LogBuilder log = log_;
    log.Add(payload_bytes);
    const size_t skip = log.size();
    log.Add(100);
    ExpectRot(Zeroed(Skipped(log.bytes(), skip), log_.size(), skip),
              log_.size());
    // Nor may a record stand where the stretched one expects zeros.
    log.Add(100);
    ExpectRot(Skipped(log.bytes(), skip).replace(0, log.size(), log.bytes()),
              log.size());
  }
}

TEST_P(LogScanTest, ZerosBeforeAnOrdinaryRecordAreNoSkip) {
  Add(100);
  for (const size_t payload_bytes : {100, 100000}) {
    ExpectRot(File() + NewLog().Add(payload_bytes), log_.size());
  }
}

TEST_P(LogScanTest, SkipInsideARecordIsRot) {
  Add(kBlockBytes);
  ExpectRot(Skipped(log_.bytes().substr(0, kBlockBytes) + NewLog().Add(100),
                    kBlockBytes),
            kBlockBytes);
}

TEST_P(LogScanTest, StretchedRecordThatIsCutAnywhereIsTorn) {
  Add(100);
  const size_t skip = log_.size();
  log_.AddUnsplit(GetParam() ? 11 : 10, "stamps");
  Add(100);
  const std::string file = Skipped(log_.bytes(), skip);
  for (size_t cut = 3 * kBlockBytes + 1; cut < file.size(); ++cut) {
    if ((cut + 10) % kBlockBytes > 40 && cut + 130 < file.size()) continue;
    for (LogScan scan :
         {Scan(file.substr(0, cut)), Scan(Padded(file.substr(0, cut)))}) {
      scan.is_newest = true;
      ASSERT_EQ(scan.verdict, Verdict::kTorn) << cut;
      ASSERT_EQ(scan.record_end, skip);
      ASSERT_EQ(scan.ShownBytes(), scan.marked ? skip : cut);
    }
  }
}

// A reader may have seen any part of the write that it raced.
TEST_P(LogScanTest, PaddingThatEndsInALoneLastIsTorn) {
  Add(100);
  const size_t last = Add(2 * kBlockBytes);
  const size_t end = log_.size();
  for (const auto& [from, to] :
       {std::pair(end, end), std::pair(last, end), std::pair(last + 50, end),
        std::pair(last, size_t{4096}),
        std::pair<size_t, size_t>(kBlockBytes, end)}) {
    for (size_t bytes = 1; bytes <= kHeaderBytes; ++bytes) {
      const LogScan scan =
          Scan(Zeroed(File(), from, to) + LoneLastFragment().substr(0, bytes));
      EXPECT_EQ(scan.verdict, Verdict::kTorn) << from << " to " << to;
      EXPECT_EQ(scan.record_end, from == end ? end : last);
    }
  }
  ExpectRot(File().replace(50, 1, "!") + LoneLastFragment(), 0);
}

// LevelDB appends to a recovered log, which may then be padded again.
TEST_P(LogScanTest, EndOfALogMayBeJudgedFromInsideASkip) {
  Add(100);
  const size_t skip = log_.size();
  log_.AddUnsplit(GetParam() ? 11 : 10, "stamps");
  Add(100);
  Add(100);
  const std::string file = Skipped(log_.bytes(), skip);
  const std::string padded = Padded(file);
  for (size_t from = 0; from < file.size(); from += kBlockBytes) {
    LogScanner scanner(kLogNumber, from);
    for (size_t at = from; at < padded.size(); at += kBlockBytes) {
      scanner.AddBlock(padded.substr(at, kBlockBytes));
    }
    EXPECT_EQ(scanner.Finish().ShownBytes(), file.size()) << from;
  }
}

// Such a record may come before the zeros that end a block, or behind them.
TEST_P(LogScanTest, LogWithAnUnknownTypeIsShownWhole) {
  Add(100);
  for (const uint8_t type : {12, 13, 29, 200}) {
    LogBuilder before = log_;
    before.AddUnsplit(type, "pads its block");
    const size_t padding = before.size();
    before.FillBlockUpTo(0);
    before.Add(100);
    LogBuilder behind = log_;
    behind.FillBlockUpTo(0);
    behind.AddUnsplit(type, "starts a block");
    behind.Add(100);
    for (const std::string& log :
         {before.bytes(), Zeroed(before.bytes(), padding, kBlockBytes),
          Zeroed(behind.bytes(), log_.size(), kBlockBytes)}) {
      LogScan scan = Scan(Padded(log));
      scan.is_newest = true;
      EXPECT_EQ(scan.verdict, Verdict::kUnknown);
      EXPECT_EQ(scan.ShownBytes(), scan.file_bytes);
    }
  }
}

TEST_P(LogScanTest, UnknownTypeWithAWrongChecksumIsDamage) {
  Add(100);
  const size_t last = Add(100);
  std::string file = File();
  file[last + 6] = 12;
  ExpectRot(file, last);
}

TEST_P(LogScanTest, UnknownTypeIsFoundFarBeforeATear) {
  Add(100);
  log_.AddUnsplit(12, "changes the rules");
  Add(kJudgedBytes + kMiB);
  const size_t last = Add(2000);
  const test::ScratchDir dir;
  const std::string bytes = Zeroed(File(), last + 100, log_.size());
  test::WriteFile(dir / "7.log", bytes);
  ScopedFd file;
  ASSERT_EQ(file.Open(dir / "7.log", O_RDONLY), 0);
  LogScan scan;
  ASSERT_EQ(ScanEndOfLog(file.get(), bytes.size(), kLogNumber, &scan), 0);
  EXPECT_EQ(scan.ShownBytes(), bytes.size());
}

TEST_P(LogScanTest, FramingGivesUpAtAnUnknownType) {
  Add(2 * kBlockBytes);
  Framing framing;
  framing.Add(log_.bytes());
  EXPECT_EQ(framing.content(), Framing::Content::kLog);
  framing.Add(log_.AddUnsplit(13, "of a later release"));
  EXPECT_EQ(framing.content(), Framing::Content::kNotALog);
  framing.Add(log_.Add(100));
  EXPECT_EQ(framing.content(), Framing::Content::kNotALog);
}

TEST(ForeignFileTest, RecordOfAnotherLogIsShownWhole) {
  LogBuilder current(kLogNumber);
  LogBuilder old(kLogNumber - 1);
  const std::string file = Padded(current.Add(100) + old.Add(100));
  EXPECT_EQ(Scan(file).verdict, Verdict::kRecycled);
  EXPECT_EQ(Scan(file).ShownBytes(), file.size());
}

TEST(ForeignFileTest, TextIsShownWhole) {
  const std::string file = Padded("this is no log");
  EXPECT_EQ(Scan(file).ShownBytes(), file.size());
}

TEST_P(LogScanTest, FramingKnowsWhereFragmentsEndHoweverTheyAreSplit) {
  std::vector<size_t> ends;
  for (size_t left_bytes = 0; left_bytes < header_bytes_; ++left_bytes) {
    log_.FillBlockUpTo(left_bytes);
    ends.push_back(log_.size());
    Add(20);
    ends.push_back(log_.size());
  }
  Framing framing;
  size_t offset = 0;
  for (const size_t end : ends) {
    for (; offset + 1 < end; ++offset)
      framing.Add(log_.bytes().substr(offset, 1));
    EXPECT_TRUE(framing.InFragment());
    framing.Add(log_.bytes().substr(offset++, 1));
    EXPECT_FALSE(framing.InFragment());
    EXPECT_EQ(framing.content(), Framing::Content::kLog);
  }
}

TEST_P(LogScanTest, FramingFollowsWholeRecordsAsItDoesTheirBytes) {
  Framing by_records;
  Framing by_bytes;
  const auto state_of = [](const Framing& framing) {
    return std::tuple(framing.offset(), framing.content(), framing.InFragment(),
                      framing.InRecord());
  };
  const auto add = [&](const std::string& bytes) {
    by_records.Add(bytes);
    for (const char& byte : bytes) by_bytes.Add({&byte, 1});
    EXPECT_EQ(state_of(by_records), state_of(by_bytes));
  };
  for (size_t left_bytes = 0; left_bytes <= header_bytes_; ++left_bytes) {
    log_.FillBlockUpTo(left_bytes);
    add(log_.bytes().substr(by_bytes.offset()));
    for (const size_t payload_bytes : {0, 300}) add(log_.Add(payload_bytes));
    // A value may itself look like a record.
    const std::string inner = LogBuilder().Add(20);
    const std::string outer = log_.Add(inner + "more");
    add(outer.substr(0, header_bytes_));
    add(inner);
    add("more");
  }
}

TEST_P(LogScanTest, FramingKnowsWhereRecordsEnd) {
  log_.FillBlockUpTo(3);
  Framing framing;
  framing.Add(log_.bytes());
  EXPECT_FALSE(framing.InRecord());
  const std::string record = log_.Add(2 * kBlockBytes);
  for (size_t i = 0; i < record.size(); ++i) {
    framing.Add(record.substr(i, 1));
    ASSERT_EQ(framing.InRecord(), i >= 3 && i + 1 < record.size()) << i;
  }
}

// A log of one record, in a file whose other parts are holes.
class SparseLogTest : public testing::Test {
 protected:
  void SetUp() override {
    test::WriteFile(dir_ / "7.log", LogBuilder().Add(100));
    ASSERT_EQ(file_.Open(dir_ / "7.log", O_RDWR), 0);
    ASSERT_EQ(lseek(file_.get(), 5, SEEK_SET), 5);
  }

  // Both scans, each of which may read little and must not move the offset.
  std::vector<LogScan> Scans(uint64_t size_bytes) {
    EXPECT_EQ(Resize(file_.get(), size_bytes), 0);
    uint64_t read_bytes = 0;
    const test::ScopedHook hook(
        test::HookedKernel::Install(),
        [&](test::Call& call, const test::Proceed& proceed) {
          if (call.op == test::Op::kPread) read_bytes += call.bytes;
          return read_bytes > 16 * kMiB ? test::Fail(EIO) : proceed();
        });
    std::vector<LogScan> scans(2);
    EXPECT_EQ(ScanLog(file_.get(), kLogNumber, &scans.front()), 0);
    EXPECT_EQ(ScanEndOfLog(file_.get(), size_bytes, kLogNumber, &scans.back()),
              0);
    EXPECT_EQ(lseek(file_.get(), 0, SEEK_CUR), 5);
    return scans;
  }

  test::ScratchDir dir_;
  ScopedFd file_;
};

TEST_F(SparseLogTest, HoleAtTheEndIsNotRead) {
  for (const LogScan& scan : Scans(20 * kGiB)) {
    EXPECT_EQ(scan.file_bytes, 20 * kGiB);
    EXPECT_EQ(scan.ShownBytes(), 107U);
  }
  EXPECT_EQ(Scans(20 * kGiB + 1).front().ShownBytes(), 20 * kGiB + 1);
}

TEST_F(SparseLogTest, AllocatedPaddingIsNotRead) {
  if (fallocate(file_.get(), 0, 0, 128 * kMiB) != 0) GTEST_SKIP();
  for (const LogScan& scan : Scans(128 * kMiB)) {
    EXPECT_EQ(scan.ShownBytes(), 107U);
  }
}

TEST_F(SparseLogTest, ByteBetweenHolesIsFound) {
  constexpr uint64_t kOffset = 7 * kGiB + 12345;
  ASSERT_EQ(pwrite(file_.get(), "x", 1, kOffset), 1);
  for (const LogScan& scan : Scans(20 * kGiB)) {
    EXPECT_EQ(scan.verdict, Verdict::kCorrupt);
    EXPECT_EQ(scan.data_end, kOffset + 1);
  }
}

TEST(WalNumberTest, TakesOnlyDigitsAndLog) {
  EXPECT_EQ(WalNumber("db/archive/000123.log"), 123U);
  EXPECT_EQ(WalNumber("5.log"), 5U);
  for (const char* path : {"", "LOG", ".log", "a1.log", "-1.log", "1.log.trash",
                           "1.log/x", "1.blob", "99999999999999999999.log"}) {
    EXPECT_EQ(WalNumber(path), std::nullopt) << path;
  }
}

TEST(OptionsFileTest, NewestIsTheHighestNumberThatIsComplete) {
  EXPECT_EQ(NewestOptionsFile({"OPTIONS-999999", "OPTIONS-1000000",
                               "OPTIONS-000007-bak", "OPTIONS-1000002.dbtmp",
                               "MANIFEST-1000001"}),
            "OPTIONS-1000000");
  EXPECT_EQ(NewestOptionsFile({"CURRENT"}), "");
}

}  // namespace
}  // namespace prewal::core
