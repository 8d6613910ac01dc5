// Each row of the table in env/core/format/verdict.h.

#include "env/core/format/verdict.h"

#include <gtest/gtest.h>

#include "tests/scan/scan_bytes.h"
#include "tests/support/log_builder.h"

namespace prewal::test {
namespace {

using core::Cutter;
using core::kBlockBytes;
using core::kNever;
using core::Verdict;

constexpr uint32_t kNumber = 7;
constexpr uint64_t kAll = kNever;

struct Sizes {
  uint64_t recovery;
  uint64_t trim;
};

struct Row {
  const char* name;
  std::string file;
  Verdict verdict;
  Sizes as_newest;
  Sizes as_older;
};

std::string WithZeros(std::string log, size_t from, size_t to) {
  return log.replace(from, to - from, to - from, '\0');
}

std::vector<Row> Rows() {
  // Three records, which end at 107, 2114 and 2221.
  LogBuilder log;
  const std::string first = log.Add(100);
  const std::string two = first + log.Add(2000);
  const std::string three = two + log.Add(100);

  LogBuilder split;
  split.Add(100);
  split.Add(kBlockBytes);
  const std::string first_block = split.bytes().substr(0, kBlockBytes);

  LogBuilder trailer;
  trailer.FillBlockUpTo(3);
  const uint64_t last = trailer.size();

  LogBuilder later_engine;
  later_engine.AddUnsplit(12, "of a later release");

  const std::string own = LogBuilder(kNumber).Add(100);
  const std::string old = LogBuilder(kNumber - 1).Add(2000);
  const std::string flipped = std::string(three).replace(200, 1, "!");

  constexpr Sizes kUncut = {kAll, kAll};
  // clang-format off
  return {
    {"marked", Padded(first), Verdict::kClean, {107, 107}, {107, 107}},
    {"plain", first, Verdict::kClean, kUncut, kUncut},
    {"plain, with a trailer", trailer.bytes() + std::string(3, '\0'),
     Verdict::kClean, {kAll, last}, {kAll, last}},
    {"marked, with a hole", Padded(WithZeros(two, 512, 1024)),
     Verdict::kTorn, {107, 107}, {108, 108}},
    {"marked, with a record behind a hole", Padded(WithZeros(three, 512, 1024)),
     Verdict::kTorn, {108, 107}, {108, 108}},
    {"marked, ends between fragments", Padded(first_block),
     Verdict::kTorn, {107, 107}, {kBlockBytes, kBlockBytes}},
    {"plain, ends between fragments", first_block,
     Verdict::kTorn, {kAll, 107}, kUncut},
    {"plain, ends early", two.substr(0, 512),
     Verdict::kTorn, {kAll, 107}, kUncut},
    {"plain, zeros from inside a record", WithZeros(two, 512, two.size()),
     Verdict::kTorn, {kAll, 107}, {kAll, 108}},
    {"plain, zeros in place of a record", WithZeros(two, 107, two.size()),
     Verdict::kTorn, {kAll, 107}, {kAll, 108}},
    {"marked, with a changed byte", Padded(flipped),
     Verdict::kCorrupt, kUncut, kUncut},
    {"plain, with a hole", WithZeros(three, 512, 1024),
     Verdict::kCorrupt, kUncut, kUncut},
    {"before an old record", own + old, Verdict::kRecycled, kUncut, kUncut},
    {"inside an old record", own + old.substr(50) + std::string(kBlockBytes, 'x'),
     Verdict::kRecycled, kUncut, kUncut},
    {"a new type", Padded(later_engine.bytes()),
     Verdict::kUnknown, kUncut, kUncut},
  };
  // clang-format on
}

TEST(VerdictTest, EachRowKeepsItsBytes) {
  for (const Row& row : Rows()) {
    SCOPED_TRACE(row.name);
    core::LogScan scan = ScanBytes(row.file, kNumber);
    EXPECT_EQ(scan.verdict, row.verdict);
    for (const bool is_newest : {true, false}) {
      scan.is_newest = is_newest;
      const Sizes sizes = is_newest ? row.as_newest : row.as_older;
      EXPECT_EQ(scan.KeptBytes(Cutter::kRecovery),
                std::min(sizes.recovery, scan.file_bytes));
      EXPECT_EQ(scan.KeptBytes(Cutter::kTrimCommand),
                std::min(sizes.trim, scan.file_bytes));
    }
  }
}

// So a cut can be interrupted and repeated, in any order of the WALs.
TEST(VerdictTest, NoCutChangesTheNextJudgement) {
  for (const Row& row : Rows()) {
    SCOPED_TRACE(row.name);
    for (const Cutter cutter : {Cutter::kRecovery, Cutter::kTrimCommand}) {
      for (const bool is_newest : {true, false}) {
        core::LogScan scan = ScanBytes(row.file, kNumber);
        scan.is_newest = is_newest;
        core::LogScan again =
            ScanBytes(row.file.substr(0, scan.KeptBytes(cutter)), kNumber);
        again.is_newest = is_newest;
        EXPECT_EQ(again.KeptBytes(cutter), again.file_bytes);
        EXPECT_EQ(again.MayHoldRecords(), scan.MayHoldRecords());
        // An older WAL never stops showing its gap.
        EXPECT_TRUE(is_newest || again.verdict == scan.verdict);
      }
    }
  }
}

}  // namespace
}  // namespace prewal::test
