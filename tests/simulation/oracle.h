#ifndef PREWAL_TESTS_SIMULATION_ORACLE_H_
#define PREWAL_TESTS_SIMULATION_ORACLE_H_

#include <string>

// Judges a crashed WAL, `image`, by the log that was `written` to it.

namespace prewal::test {

bool IsMarked(const std::string& image);

// The stock file that has lost what `image` has. It is found by comparing
// bytes, and shares no code with the scan.
std::string StockEquivalent(const std::string& image,
                            const std::string& written);

// Expects that the first `synced_bytes` are there for any reader, and that
// prewal shows a prefix of the log, torn where the stock equivalent is.
void ExpectRecoverable(const std::string& image, const std::string& written,
                       size_t synced_bytes);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_ORACLE_H_
