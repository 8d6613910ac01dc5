#ifndef PREWAL_TESTS_POWER_CUT_WORKLOAD_H_
#define PREWAL_TESTS_POWER_CUT_WORKLOAD_H_

#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace prewal::test {

// What one run of a writer does.
struct Workload {
  struct Write {
    uint64_t value_bytes;
    bool sync;
  };

  // Aimed at what the plugin decides on: its modes, and runs of small, large,
  // synced and unsynced writes.
  static Workload Draw(std::mt19937_64& random);

  // To and from the arguments of a program.
  std::vector<std::string> ToWords() const;
  static Workload FromWords(const std::vector<std::string>& words);

  std::string plugin_options;
  uint64_t write_buffer_bytes = 0;
  bool allow_fallocate = true;
  bool closes = false;    // Else the writer exits with the database open.
  int64_t first_key = 0;  // Each write takes the next key.
  std::vector<Write> writes;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_WORKLOAD_H_
