// Dependencies point down CONTRIBUTING.md's table of folders, and no other way.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace prewal::test {
namespace {

namespace fs = std::filesystem;

// What stands between `prefix` and `end` in the lines that start with `prefix`.
std::vector<std::string> Enclosed(const fs::path& file,
                                  const std::string& prefix, const char* end) {
  std::vector<std::string> found;
  std::ifstream text(file);
  for (std::string line; std::getline(text, line);) {
    if (line.rfind(prefix, 0) != 0) continue;
    line.erase(0, prefix.size());
    found.push_back(line.substr(0, line.find(end)));
  }
  return found;
}

class LayoutTest : public testing::Test {
 protected:
  LayoutTest() {
    for (const std::string& cell :
         Enclosed(root_ / "CONTRIBUTING.md", "| `", "/`")) {
      if (fs::is_directory(root_ / cell)) rows_.emplace(cell, rows_.size());
    }
    for (const char* top :
         {"db_bench_ext", "env", "include", "plugin", "tools"}) {
      for (const auto& entry : fs::recursive_directory_iterator(root_ / top)) {
        if (entry.path().extension() != ".h" &&
            entry.path().extension() != ".cc") {
          continue;
        }
        includes_[entry.path().lexically_relative(root_)] =
            Enclosed(entry.path(), "#include \"", "\"");
      }
    }
  }

  const fs::path root_ = PREWAL_SOURCE_DIR;
  std::map<fs::path, size_t> rows_;
  std::map<fs::path, std::vector<std::string>> includes_;
};

TEST_F(LayoutTest, EachFolderUsesOnlyThoseBelowIt) {
  ASSERT_GT(includes_.size(), 100);
  for (const auto& [file, headers] : includes_) {
    ASSERT_EQ(rows_.count(file.parent_path()), 1) << file << " is in no row";
    for (const std::string& header : headers) {
      const auto row = rows_.find(fs::path(header).parent_path());
      if (row == rows_.end()) continue;
      EXPECT_GE(row->second, rows_[file.parent_path()])
          << file << " includes " << header;
    }
  }
}

TEST_F(LayoutTest, EachEngineStaysInItsAdapter) {
  const std::map<std::string, std::vector<std::string>> free_of = {
      {"rocksdb/", {"env/core/", "env/leveldb/", "env/preload/", "tools/"}},
      {"leveldb/", {"env/core/", "env/rocksdb/", "env/preload/", "tools/"}}};
  for (const auto& [engine, folders] : free_of) {
    for (const std::string& folder : folders) {
      for (const auto& [file, headers] : includes_) {
        if (file.string().rfind(folder, 0) != 0) continue;
        for (const std::string& header : headers) {
          EXPECT_EQ(header.find(engine), std::string::npos)
              << file << " includes " << header;
        }
      }
    }
  }
}

}  // namespace
}  // namespace prewal::test
