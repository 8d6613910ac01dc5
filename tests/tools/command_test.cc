// The command line, the output, and the verdicts of inspect.

#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "prewal/version.h"
#include "tests/tools/fixture.h"

namespace prewal::test {
namespace {

using CommandTest = ToolTest;
using nlohmann::json;

TEST_F(CommandTest, HelpAndVersion) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "trim DIR", Run({"--help"}));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "--dry_run", Run({"trim", "-h"}));
  const std::string help = Run({"inspect", "--help"});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Exit codes", help);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "dry_run", help);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "flagfile", help);
  EXPECT_EQ(Run({"--version"}), "prewal " PREWAL_VERSION "\n");
}

TEST_F(CommandTest, UsageErrors) {
  ExpectLine({}, 2, "no command");
  ExpectLine({"trum", path_}, 2, "unknown command 'trum'");
  ExpectLine({"trim"}, 2, "trim needs DIR");
  ExpectLine({"trim", ""}, 2, "trim needs DIR");
  ExpectLine({"trim", path_, "more"}, 2, "unexpected argument 'more'");
  ExpectLine({"trim", path_, "--dryrun"}, 2, "unknown flag --dryrun");
  ExpectLine({"trim", path_, "--dry_run=maybe"}, 2, "'maybe' is no value");
  ExpectLine({"trim", path_, "--flagfile=x"}, 2, "unknown flag --flagfile");
  ExpectLine({"inspect", path_, "--dry_run"}, 2, "unknown flag --dry_run");
  ExpectLine({"inspect", "--", "--json"}, 1, "cannot read --json");
}

TEST_F(CommandTest, WrongPaths) {
  ExpectLine({"inspect", dir_ / "two\nlines"}, 1, "No such file");
  WriteFile(dir_ / "notes", "Not a log at all.");
  ExpectLine({"inspect", dir_ / "notes"}, 1, "is not a write-ahead log");
  ExpectLine({"trim", dir_ / "notes"}, 1, "is not a directory");
  ASSERT_EQ(mkfifo((dir_ / "000001.log").c_str(), 0600), 0);
  ExpectLine({"inspect", dir_ / "000001.log"}, 1, "is not a regular file");
  ExpectLine({"trim", dir_.path()}, 1, "is not a regular file");
}

TEST_F(CommandTest, InspectGivesEachVerdictAndChangesNothing) {
  const std::string log = WriteWal(0, 10);
  const auto expect = [&](const std::string& bytes, int exit_code,
                          const std::string& verdict) {
    WriteFile(Wal(), bytes);
    const Files before = FilesIn(path_);
    ExpectLine({"inspect", Wal()}, exit_code, ": " + verdict);
    ExpectLine({"inspect", path_}, exit_code, ": " + verdict);
    EXPECT_TRUE(FilesIn(path_) == before);
  };
  expect(log, 0, "sealed, size 5120, logical end 5120, records 10");
  expect("", 0, "sealed, size 0");
  expect(Padded(log), 0, "blank tail");
  expect(Padded(log.substr(0, 5000)), 5, "torn at 4608");
  expect(log.substr(0, 5000), 5, "torn at 4608");
  expect(log + '\0', 5, "torn at 5120");
  expect(Padded(log + std::string(3 << 20, '\0') + "x"), 4, "corrupt at 5120");
}

TEST_F(CommandTest, JsonSurvivesAnyPath) {
  const std::string log = WriteWal(0, 10);
  const std::string odd = dir_ / "\xff\"";
  fs::create_directory(odd);
  WriteFile(odd + "/7.log", log.substr(0, 5000));
  const std::string shown = dir_ / "\xef\xbf\xbd\"/7.log";
  json wal = {{"path", shown},      {"verdict", "torn"},
              {"size_bytes", 5000}, {"logical_end", 4608},
              {"records", 9},       {"skips", 0},
              {"pid", nullptr},     {"damage_offset", 4608}};
  EXPECT_EQ(json::parse(Run({"--json", "inspect", odd}, 5)).at("wals").at(0),
            wal);
  wal["new_size_bytes"] = 4608;
  wal["copy"] = shown + ".cut-4608";
  wal["precedes_gap"] = false;
  EXPECT_EQ(json::parse(Run({"trim", odd, "--json"})).at("wals").at(0), wal);
}

TEST_F(CommandTest, ErrorsAreJsonToo) {
  EXPECT_EQ(
      json::parse(Run({"inspect", dir_ / "\xff", "--json"}, 1)).at("exit_code"),
      1);
  EXPECT_EQ(json::parse(Run({"--what", "--json"}, 2)).at("error"),
            "unknown flag --what; see 'prewal --help'");
}

}  // namespace
}  // namespace prewal::test
