#ifndef PREWAL_TESTS_SCAN_SCAN_BYTES_H_
#define PREWAL_TESTS_SCAN_SCAN_BYTES_H_

#include <algorithm>
#include <string>
#include <string_view>

#include "env/core/format/log_scan.h"

namespace prewal::test {

inline core::LogScan ScanBytes(std::string_view file,
                               std::optional<uint64_t> log_number) {
  core::LogScanner scanner(log_number);
  for (size_t start = 0; start < file.size(); start += core::kBlockBytes) {
    scanner.AddBlock(file.substr(start, core::kBlockBytes));
  }
  return scanner.Finish();
}

// Zeros from `offset` to the end of its sector, as a write that never arrived
// leaves them.
inline void LoseSectorFrom(uint64_t offset, std::string* file) {
  const uint64_t end = std::min<uint64_t>(
      core::RoundUp(offset + 1, core::kSectorBytes), file->size());
  if (offset < end) file->replace(offset, end - offset, end - offset, '\0');
}

// The length of the prefix that they share.
inline uint64_t FirstDifference(std::string_view a, std::string_view b) {
  size_t same = 0;
  for (const size_t step : {4096, 64, 1}) {
    while (same + step <= std::min(a.size(), b.size()) &&
           a.substr(same, step) == b.substr(same, step)) {
      same += step;
    }
  }
  return same;
}

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SCAN_SCAN_BYTES_H_
