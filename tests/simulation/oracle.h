#ifndef PREWAL_TESTS_SIMULATION_ORACLE_H_
#define PREWAL_TESTS_SIMULATION_ORACLE_H_

#include <map>
#include <string>

#include "tests/simulation/disk_model.h"

// Judges a crashed WAL, `image`, by the log that was `written` to it.

namespace prewal::test {

enum class Shape { kPlain, kMarked, kSkipped };

// When a WAL may still be padded although a later one has bytes.
enum class OlderPadding {
  kNever,
  kUntilNextRecord,  // The later one was born padded, and is still blank.
  kIfWhole,          // Also afterwards, if the older one has lost nothing.
};

bool IsMarked(const std::string& image);

// Whether the newest WAL is nothing but padding.
bool EndsInBlankWal(const Files& images);

// Whether the newest WAL has more than padding, and the one before is marked.
bool HasOlderPadding(const Files& images);

// The stock file that has lost what `image` has. It is found by comparing
// bytes, and shares no code with the scan. An append behind a skip tears as in
// a stock file.
std::string StockEquivalent(const std::string& image,
                            const std::string& written);

// The same for the WALs of a directory. The newest, if it is marked, has lost
// the whole of a torn append, unless a later record is intact.
Files StockEquivalents(const Files& images, const Files& written);

// ExpectRecoverable for each WAL that was written, of which a missing one is
// empty, and that only the newest one with any bytes has padding or a skip,
// except as `older_padding` allows. Returns that one's shape.
Shape ExpectAllRecoverable(const Files& images, const Files& written,
                           std::map<std::string, size_t> synced_bytes,
                           OlderPadding older_padding = OlderPadding::kNever);

// Expects only that what was synced is there. After a failed sync, a stock file
// may have holes behind that too.
void ExpectSyncedBytes(Files images, const Files& written,
                       const std::map<std::string, size_t>& synced_bytes);

// Expects that the first `synced_bytes` are there for any reader, and that
// prewal shows a prefix of the log, torn where the stock equivalent is: both
// as an older WAL and as the newest.
void ExpectRecoverable(const std::string& image, const std::string& written,
                       size_t synced_bytes);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_ORACLE_H_
