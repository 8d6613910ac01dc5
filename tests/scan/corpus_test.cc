// Replays what scripts/fuzz has found.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/scan/fuzz_case.h"
#include "tests/support/files.h"

namespace prewal::test {
namespace {

TEST(CorpusTest, EveryInputKeepsTheInvariants) {
  int inputs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(PREWAL_CORPUS)) {
    EXPECT_NO_THROW(CheckFuzzCase(BuildFuzzCase(ReadFile(entry.path()))))
        << entry.path();
    ++inputs;
  }
  EXPECT_GT(inputs, 0);
}

}  // namespace
}  // namespace prewal::test
