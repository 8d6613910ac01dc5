#ifndef PREWAL_TESTS_POWER_CUT_CRASHED_WAL_H_
#define PREWAL_TESTS_POWER_CUT_CRASHED_WAL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "env/core/format/log_scan.h"

namespace prewal::test {

// What the oracle needs to know of a WAL that an accident left.
struct CrashedWal {
  CrashedWal() = default;
  // Requires that the log holds nothing but the Puts of a Workload.
  CrashedWal(std::string file_name, std::string_view bytes);

  // Whether anything but zeros follows its last whole record.
  bool IsDamaged() const { return scan.data_end > scan.record_end; }

  std::string ToString() const;

  std::string name;
  core::LogScan scan;
  std::vector<size_t> writes;       // In the whole records before any damage.
  std::vector<size_t> value_bytes;  // Of each of those.
  std::vector<size_t> stranded;     // In the whole records behind it.
  bool stutters = false;  // A record or a fragment comes twice in a row.
  uint64_t predecessor_bytes =
      0;  // The size that it records of the WAL before.
  // The first zeros behind the good fragments that reach a sector's end, other
  // than those of a skip.
  std::optional<uint64_t> hole_offset;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_CRASHED_WAL_H_
