// The manual's tables and links cannot drift from the code.

#include <gtest/gtest.h>

#include <cctype>
#include <filesystem>
#include <sstream>

#include "env/core/policy/options.h"
#include "env/core/policy/reason.h"
#include "env/core/report/metrics.h"
#include "prewal/version.h"
#include "tests/support/files.h"

namespace prewal::test {
namespace {

namespace fs = std::filesystem;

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

TEST(ManualTest, ManPageNamesTheVersion) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "\"prewal " PREWAL_VERSION "\"",
                      ReadFile(PREWAL_SOURCE_DIR "/docs/prewal.1"));
}

TEST(ManualTest, HasEachReason) {
  Rows expected;
  for (int reason = 1; reason < core::kReasonCount; ++reason) {
    expected.push_back(
        Code(core::Describe(static_cast<core::Reason>(reason)).name));
  }
  EXPECT_EQ(TableOf("troubleshooting.md", "Reasons", 1), expected);
}

// The anchor that GitHub gives a heading.
std::string AnchorOf(const std::string& heading) {
  std::string anchor;
  for (const unsigned char letter : heading) {
    if (letter == ' ') anchor += '-';
    if (std::isalnum(letter) != 0) anchor += static_cast<char>(tolower(letter));
  }
  return anchor;
}

bool HasAnchor(const fs::path& page, const std::string& anchor) {
  std::istringstream text(ReadFile(page));
  for (std::string line; std::getline(text, line);) {
    if (line.rfind("## ", 0) == 0 && AnchorOf(line.substr(3)) == anchor) {
      return true;
    }
  }
  return false;
}

TEST(ManualTest, EachLinkLeadsSomewhere) {
  const fs::path root = PREWAL_SOURCE_DIR;
  std::vector<fs::path> pages = {root / "README.md", root / "CONTRIBUTING.md"};
  for (const fs::path& path : fs::directory_iterator(root / "docs")) {
    if (path.extension() == ".md") pages.push_back(path);
  }
  int links = 0;
  for (const fs::path& page : pages) {
    const std::string text = ReadFile(page);
    for (size_t at = 0; (at = text.find("](", at)) != std::string::npos;
         ++links) {
      at += 2;
      const std::string link = text.substr(at, text.find(')', at) - at);
      const size_t hash = link.find('#');
      const fs::path target =
          hash == 0 ? page : page.parent_path() / link.substr(0, hash);
      EXPECT_TRUE(fs::exists(target) &&
                  (hash == std::string::npos ||
                   HasAnchor(target, link.substr(hash + 1))))
          << page << " links to " << link;
    }
  }
  EXPECT_GT(links, 30);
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
