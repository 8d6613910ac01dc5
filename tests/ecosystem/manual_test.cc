// The manual's tables cannot drift from the code.

#include <gtest/gtest.h>

#include <sstream>

#include "env/core/policy/options.h"
#include "env/core/policy/reason.h"
#include "env/core/report/metrics.h"
#include "tests/support/files.h"

namespace prewal::test {
namespace {

using Rows = std::vector<std::string>;

// The rows under `heading` whose first cell is code, cut to `cells` cells.
Rows TableOf(const std::string& page, const std::string& heading, int cells) {
  std::istringstream text(ReadFile(PREWAL_SOURCE_DIR "/docs/" + page));
  Rows rows;
  bool is_inside = false;
  for (std::string line; std::getline(text, line);) {
    if (line.rfind("## ", 0) == 0) is_inside = line == "## " + heading;
    if (!is_inside || line.rfind("| `", 0) != 0) continue;
    size_t end = 0;
    for (int i = 0; i < cells; ++i) end = line.find(" |", end + 1);
    rows.push_back(line.substr(2, end - 2));
  }
  return rows;
}

std::string Code(const std::string& text) {
  return text.empty() ? "none" : "`" + text + "`";
}

TEST(ManualTest, HasEachOptionWithItsDefaultAndRange) {
  const std::string man_page = ReadFile(PREWAL_SOURCE_DIR "/docs/prewal.1");
  Rows expected;
  for (const core::OptionSpec& spec : core::OptionSpecs()) {
    expected.push_back(Code(spec.name) + " | " + Code(spec.format({})) + " | " +
                       spec.allowed);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, spec.name, man_page);
  }
  EXPECT_EQ(TableOf("reference.md", "Options", 3), expected);
}

TEST(ManualTest, HasEachReason) {
  Rows expected;
  for (int reason = 1; reason < core::kReasonCount; ++reason) {
    expected.push_back(
        Code(core::Describe(static_cast<core::Reason>(reason)).name));
  }
  EXPECT_EQ(TableOf("troubleshooting.md", "Reasons", 1), expected);
}

TEST(ManualTest, HasEachMetric) {
  std::istringstream text(core::FormatMetrics({}));
  Rows expected;
  for (std::string word, name, type; text >> word;) {
    if (word == "TYPE" && text >> name >> type) {
      expected.push_back(Code(name) + " | " + type);
    }
  }
  EXPECT_EQ(TableOf("reference.md", "Metrics", 2), expected);
}

}  // namespace
}  // namespace prewal::test
