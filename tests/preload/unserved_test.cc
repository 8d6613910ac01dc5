// A WAL that the preload does not serve gets a reason.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

class UnservedTest : public testing::Test {
 protected:
  // A case of writers_test.cc.
  void RunWriter(const std::string& name) {
    std::string output;
    EXPECT_EQ(Subprocess({PREWAL_PRELOADED_CALLS,
                          "--gtest_filter=UnservedWriter." + name},
                         {"LD_PRELOAD=" PREWAL_PRELOAD,
                          "PREWAL_OPTIONS=log_file=" + log_file_ +
                              ";metrics_file=" + metrics_file_})
                  .Wait(&output),
              0)
        << output;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "PASSED  ] 1 test", output);
  }

  const ScratchDir dir_;
  const std::string log_file_ = dir_ / "prewal.txt";
  const std::string metrics_file_ = dir_ / "db.prom";
};

TEST_F(UnservedTest, ReasonIsInTheLogAndTheMetrics) {
  const std::pair<std::string, std::string> cases[] = {
      {"Appending", "append_mode"},
      {"Synchronous", "direct_io"},
      {"OpenedUnseen", "unseen_writes"},
      {"Mapping", "memory_mapped"},
      {"Encrypting", "not_a_log"}};
  for (const auto& [writer, reason] : cases) {
    RunWriter(writer);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "(" + reason + ")",
                        ReadFile(log_file_));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "reason=\"" + reason + "\"} 1",
                        ReadFile(metrics_file_));
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "kind=\"plain\"} 48\n",
                      ReadFile(metrics_file_));
}

TEST_F(UnservedTest, AnotherProgramsLogIsNotReported) {
  RunWriter("NoDatabase");
  EXPECT_FALSE(std::filesystem::exists(log_file_));
}

TEST_F(UnservedTest, WalOfAStaticallyLinkedPluginIsLeftToIt) {
  RunWriter("StaticPlugin");
  EXPECT_FALSE(std::filesystem::exists(log_file_)) << ReadFile(log_file_);
}

TEST_F(UnservedTest, WalDirIsAnnouncedAtOnceButACheckpointIsNot) {
  RunWriter("Checkpoint");
  EXPECT_FALSE(std::filesystem::exists(log_file_));
  RunWriter("WalDir");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, " is on for ", ReadFile(log_file_));
}

}  // namespace
}  // namespace prewal::test
