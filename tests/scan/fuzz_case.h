#ifndef PREWAL_TESTS_SCAN_FUZZ_CASE_H_
#define PREWAL_TESTS_SCAN_FUZZ_CASE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prewal::test {

// A well-formed log, and what became of it.
struct FuzzCase {
  // In rising order: the worst that happened to the file.
  enum class Harm { kNone, kCrash, kAnything };
  struct Record {
    uint64_t end = 0;
    bool is_metadata = false;
  };

  std::optional<uint32_t> log_number;  // Of a recyclable log.
  std::string log;
  std::vector<Record> records;
  uint64_t skips = 0;  // In `log`.
  std::string file;
  Harm harm = Harm::kNone;
  size_t piece_bytes = 1;  // One way to split the file into appends.
};

// Any bytes are a recipe. They choose records and damage rather than spell the
// file, so a short input gets past checksums and to the ends of blocks.
FuzzCase BuildFuzzCase(std::string_view recipe);

// Throws std::logic_error, naming the invariant, if the scan or the framing
// breaks one.
void CheckFuzzCase(const FuzzCase& fuzz_case);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SCAN_FUZZ_CASE_H_
