#ifndef PREWAL_TESTS_POWER_CUT_RECOVERY_H_
#define PREWAL_TESTS_POWER_CUT_RECOVERY_H_

#include <string>

namespace prewal::test {

// How an engine treats a damaged WAL: RocksDB's four recovery modes, and
// LevelDB with and without paranoid_checks.
enum class Strictness {
  kTolerateTail,
  kAbsolute,
  kPointInTime,
  kSkipAny,
  kParanoid,
  kLenient,
};

// How a crashed database is opened.
enum class Way { kWithPrewal, kWithoutPrewal, kAfterTrim };

// What an opening found.
struct Recovery {
  static constexpr char kPresent = '+';
  static constexpr char kAbsent = '-';

  std::string refusal;  // Empty if it opened and could be read.
  std::string writes;   // For each, whether it is there with its exact value.
  // Describes an entry that nobody wrote, or a crash of the engine.
  std::string defect;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_RECOVERY_H_
