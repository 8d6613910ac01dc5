#ifndef PREWAL_TESTS_TOOLS_FIXTURE_H_
#define PREWAL_TESTS_TOOLS_FIXTURE_H_

#include <algorithm>
#include <filesystem>
#include <map>

#include "tests/support/log_builder.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {

namespace fs = std::filesystem;

// Each file's name and bytes.
using Files = std::map<std::string, std::string>;

inline Files FilesIn(const std::string& directory) {
  Files files;
  for (const auto& entry : fs::directory_iterator(directory)) {
    files[entry.path().filename()] = ReadFile(entry.path());
  }
  return files;
}

class ToolTest : public DbTest {
 protected:
  // A value of this size makes a record of 512 bytes.
  static constexpr size_t kValueBytes = 479;

  // Runs the command, and returns all that it printed.
  std::string Run(std::vector<std::string> words, int exit_code = 0) const {
    words.insert(words.begin(), command_);
    std::string output;
    EXPECT_EQ(Subprocess(words).Wait(&output), exit_code) << output;
    return output;
  }

  void ExpectLine(const std::vector<std::string>& words, int exit_code,
                  const std::string& part) const {
    const std::string output = Run(words, exit_code);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, output);
    EXPECT_EQ(std::count(output.begin(), output.end(), '\n'), 1) << output;
  }

  // Has stock RocksDB write the keys in [from, to) to a WAL of their own, and
  // returns its bytes.
  std::string WriteWal(int64_t from, int64_t to,
                       size_t value_bytes = kValueBytes) {
    PutRange(Open(options_, path_).get(), from, to, value_bytes, false);
    return ReadFile(Wal());
  }

  // What stock RocksDB finds in each recovery mode.
  std::vector<int64_t> Recovered() const {
    std::vector<int64_t> outcomes;
    for (const RecoveryMode mode : kRecoveryModes) {
      outcomes.push_back(Recover(options_, path_, mode));
    }
    return outcomes;
  }

  static std::vector<int64_t> Always(int64_t count) {
    return {count, count, count, count};
  }

  void SetUp() override { options_.avoid_flush_during_recovery = true; }

  rdb::Options options_ = StockOptions();
  std::string command_ = PREWAL_COMMAND;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_TOOLS_FIXTURE_H_
