// What the scan and the framing promise, whatever the file.

#include <stdexcept>

#include "env/core/format/framing.h"
#include "tests/scan/fuzz_case.h"
#include "tests/scan/scan_bytes.h"

#define REQUIRE(condition) \
  if (!(condition)) throw std::logic_error("broken invariant: " #condition)

namespace prewal::test {
namespace {

using core::Framing;
using core::kBlockBytes;
using core::LogScan;
using core::Verdict;
using Harm = FuzzCase::Harm;

bool AllZeros(std::string_view bytes) {
  return bytes == std::string(bytes.size(), '\0');
}

// Only a block's trailer, which no engine reads, may hold anything else.
bool StopsAtZeros(const LogScan& scan) {
  const uint64_t block_end = core::RoundUp(scan.fragment_end, kBlockBytes);
  const bool in_trailer = block_end - scan.fragment_end < core::kHeaderBytes;
  return scan.data_end <= (in_trailer ? block_end : scan.fragment_end);
}

void CheckAgainstFile(const LogScan& scan, std::string_view file) {
  REQUIRE(scan.file_bytes == file.size());
  REQUIRE(scan.marked == (!file.empty() && file.size() % kBlockBytes == 0 &&
                          AllZeros(file.substr(file.size() - kBlockBytes))));
  REQUIRE(AllZeros(file.substr(scan.data_end)));
  REQUIRE(scan.data_end == 0 || file[scan.data_end - 1] != 0);
  REQUIRE(scan.record_end <= scan.fragment_end);
  REQUIRE(scan.fragment_end <= scan.ShownBytes());
  REQUIRE(scan.ShownBytes() <= file.size());

  if (scan.verdict == Verdict::kUnknown) {
    REQUIRE(scan.ShownBytes() == file.size());
    return;
  }
  if (scan.verdict == Verdict::kClean) {
    REQUIRE(scan.fragment_end == scan.record_end && StopsAtZeros(scan));
    return;
  }
  REQUIRE(scan.fragment_end <= scan.damage_offset);
  if (scan.verdict == Verdict::kTorn) {
    REQUIRE(scan.record_end < scan.tear_end && scan.tear_end <= file.size());
  } else {
    REQUIRE(scan.damage_offset < scan.data_end);
  }
  if (scan.verdict == Verdict::kTorn && scan.marked) {
    if (scan.ShownBytes() == scan.fragment_end) {
      REQUIRE(StopsAtZeros(scan));  // It is torn between two fragments.
      return;
    }
    REQUIRE(scan.damage_offset < scan.data_end);
    REQUIRE(scan.ShownBytes() > scan.fragment_end);
    // Only a skip's zeros, which begin between two records, may be longer.
    REQUIRE(scan.data_end - scan.damage_offset <= core::kMaxUnsyncedBytes ||
            (scan.fragment_end == scan.record_end &&
             AllZeros(file.substr(scan.damage_offset, core::kHeaderBytes))));
  } else {
    REQUIRE(scan.ShownBytes() == file.size());
  }
}

// Recovery may cut the file to what it showed, crash, and run again.
void CheckSecondScan(const LogScan& scan, const FuzzCase& fuzz_case) {
  if (scan.ShownBytes() == scan.file_bytes) return;
  const LogScan again = ScanBytes(fuzz_case.file.substr(0, scan.ShownBytes()),
                                  fuzz_case.log_number);
  REQUIRE(again.ShownBytes() == scan.ShownBytes());
  REQUIRE(again.MayHoldRecords() == scan.MayHoldRecords());
  if (again.skips < scan.skips) {
    // The cut fell in the stretched record, and took the proof of the skip.
    REQUIRE(again.verdict == Verdict::kTorn);
    REQUIRE(again.record_end == scan.record_end);
    return;
  }
  REQUIRE(again.records == scan.records);
  REQUIRE(again.fragment_end == scan.fragment_end);
}

void CheckAgainstLog(const LogScan& scan, const FuzzCase& fuzz_case) {
  const uint64_t intact_bytes = FirstDifference(fuzz_case.log, fuzz_case.file);
  uint64_t intact_records = 0;
  uint64_t intact_end = 0;
  for (const FuzzCase::Record& record : fuzz_case.records) {
    if (record.end > intact_bytes) break;
    intact_records += record.is_metadata ? 0 : 1;
    intact_end = record.end;
  }
  REQUIRE(scan.records >= intact_records);
  REQUIRE(scan.record_end >= intact_end);
  if (fuzz_case.harm == Harm::kAnything) return;

  REQUIRE(scan.verdict == Verdict::kClean || scan.verdict == Verdict::kTorn);
  REQUIRE(scan.records == intact_records);
  REQUIRE(scan.record_end == intact_end);
  REQUIRE(scan.ShownBytes() <= intact_bytes + 1);
  if (fuzz_case.harm == Harm::kCrash) return;

  REQUIRE(scan.verdict == Verdict::kClean);
  REQUIRE(scan.ShownBytes() == fuzz_case.log.size());
  REQUIRE(scan.skips == fuzz_case.skips);
}

void CheckFramingIgnoresSplits(const LogScan& scan, const FuzzCase& fuzz_case) {
  const std::string_view file = fuzz_case.file;
  Framing whole;
  whole.Add(file);
  Framing split;
  for (size_t offset = 0; offset < file.size();) {
    // Small pieces around the ends of blocks, where headers gather.
    const size_t bytes =
        (offset + 128) % kBlockBytes < 256 ? fuzz_case.piece_bytes : 127;
    split.Add(file.substr(offset, bytes));
    offset += bytes;
  }
  REQUIRE(split.content() == whole.content());
  if (whole.content() == Framing::Content::kNotALog) return;
  REQUIRE(split.InFragment() == whole.InFragment());
  REQUIRE(split.InRecord() == whole.InRecord());
  REQUIRE(scan.verdict == Verdict::kRecycled ||
          (whole.content() == Framing::Content::kLog) ==
              (scan.fragment_end > 0));
}

void CheckFramingFindsRecordEnds(const FuzzCase& fuzz_case) {
  if (fuzz_case.skips > 0) return;  // It follows only the engine's own bytes.
  const std::string_view log = fuzz_case.log;
  Framing framing;
  uint64_t offset = 0;
  for (const FuzzCase::Record& record : fuzz_case.records) {
    framing.Add(log.substr(offset, record.end - 1 - offset));
    REQUIRE(framing.InRecord());
    framing.Add(log.substr(record.end - 1, 1));
    REQUIRE(!framing.InFragment() && !framing.InRecord());
    REQUIRE(framing.content() == Framing::Content::kLog);
    offset = record.end;
  }
}

}  // namespace

void CheckFuzzCase(const FuzzCase& fuzz_case) {
  const LogScan scan = ScanBytes(fuzz_case.file, fuzz_case.log_number);
  CheckAgainstFile(scan, fuzz_case.file);
  CheckSecondScan(scan, fuzz_case);
  CheckAgainstLog(scan, fuzz_case);
  CheckFramingIgnoresSplits(scan, fuzz_case);
  CheckFramingFindsRecordEnds(fuzz_case);
}

}  // namespace prewal::test
