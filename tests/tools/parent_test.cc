// What each command makes of a directory with databases below it.

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "env/core/os/paths.h"
#include "tests/tools/fixture.h"
#include "tools/trim/trim.h"

namespace prewal::test {
namespace {

using nlohmann::json;
using testing::IsNotSubstring;
using testing::IsSubstring;

class ParentTest : public ToolTest {
 protected:
  // Makes a database as a crash leaves it, and returns its padded WAL.
  std::string Crash(const std::string& name, const std::string& wal_dir = "") {
    rdb::Options options = options_;
    options.wal_dir = wal_dir;
    fs::create_directories(dir_ / name);
    PutRange(Open(options, dir_ / name).get(), 0, 10, kValueBytes, false);
    std::string wal = WalsIn(wal_dir.empty() ? dir_ / name : wal_dir).back();
    WriteFile(wal, Padded(ReadFile(wal)));
    return wal;
  }

  std::string Write(const std::string& name, const std::string& bytes) {
    fs::create_directories(core::ParentOf(dir_ / name));
    WriteFile(dir_ / name, bytes);
    return dir_ / name;
  }

  json RunJson(std::vector<std::string> words, int exit_code = 0) const {
    words.emplace_back("--json");
    return json::parse(Run(words, exit_code));
  }

  static constexpr uint64_t kTrimmedBytes = 5120;
  const std::string top_ = dir_.path();
  const std::string padded_ = Padded(LogBuilder().Add(100));
};

TEST_F(ParentTest, EveryCommandFindsTheSameDatabases) {
  const std::vector<std::string> wals = {Crash("db"), Crash("mysql/#rocksdb"),
                                         Crash("mysql/.rocksdb"),
                                         Crash("split", dir_ / "wals")};
  Write("checkpoint/CURRENT", "MANIFEST-000005\n");
  Write("checkpoint/000004.log", LogBuilder().Add(100));
  Write("logs/202612.txt", "started");
  Write("20261226.log", "started");
  for (const char* command : {"status", "inspect", "trim"}) {
    const json report = RunJson({command, top_});
    std::vector<std::string> found;
    for (const json& wal : report.at("wals")) found.push_back(wal.at("path"));
    EXPECT_EQ(found, wals) << command;
    EXPECT_EQ(report.at("left_alone"), json::array()) << command;
  }
  for (const char* command : {"pause", "resume"}) {
    const json report = RunJson({command, top_});
    ASSERT_EQ(report.at("directories").size(), wals.size());
    for (size_t i = 0; i < wals.size(); ++i) {
      EXPECT_EQ(report["directories"][i]["path"],
                fs::path(wals[i]).parent_path().string());
    }
  }
  for (const std::string& wal : wals) EXPECT_EQ(FileSize(wal), kTrimmedBytes);
  EXPECT_PRED_FORMAT2(IsSubstring, path_ + ": nothing to trim\n",
                      Run({"trim", top_ + "/"}));
  EXPECT_EQ(Recovered(), Always(10));
}

TEST_F(ParentTest, OnlyATrimmedDatabaseIsClean) {
  const json absent = RunJson({"trim", path_});
  EXPECT_EQ(absent.at("exists"), false);
  EXPECT_EQ(absent.at("clean"), false);
  EXPECT_EQ(absent.at("wals"), json::array());
  EXPECT_EQ(RunJson({"trim", top_}).at("clean"), false);
  for (const std::string& path : {path_, top_}) {
    EXPECT_PRED_FORMAT2(IsNotSubstring, "nothing to trim", Run({"trim", path}));
  }
  const std::string wal = Crash("db");
  EXPECT_EQ(RunJson({"trim", top_, "--dry_run"}).at("clean"), false);
  EXPECT_TRUE(HasPaddedSize(wal));
  EXPECT_EQ(RunJson({"trim", top_}).at("clean"), true);
  EXPECT_EQ(RunJson({"trim", top_, "--dry_run"}).at("clean"), true);
}

TEST_F(ParentTest, OneRunningOrCorruptDatabaseKeepsAllUnchanged) {
  const std::string first = Crash("a");
  const std::string last = Crash("z");
  Db running = Open(options_, path_);
  ExpectLine({"trim", top_}, 3, path_ + " is in use by");
  ExpectLine({"trim", top_, "--dry_run"}, 3, "nothing was changed");
  running.reset();
  WriteFile(last, ReadFile(last).replace(600, 1, "!"));
  ExpectLine({"trim", top_}, 4, last + " is corrupt at 512; nothing was");
  Run({"inspect", top_}, 4);
  EXPECT_TRUE(HasPaddedSize(first));
}

TEST_F(ParentTest, CopiesAreLeftAloneAndThePaddedOnesAreNamed) {
  const std::string wal = Crash("db");
  Write("a-checkpoint/CURRENT", "MANIFEST-000005\n");
  Write("a-checkpoint/PREWAL_PAUSED", "");
  for (const char* copy : {"a-checkpoint", "db/archive", "db/saved", "lost"}) {
    Write(std::string(copy) + "/000004.log", padded_);
  }
  const json report = RunJson({"trim", top_});
  EXPECT_EQ(FileSize(wal), kTrimmedBytes);
  EXPECT_EQ(report.at("clean"), false);
  ASSERT_EQ(report.at("left_alone").size(), 4U);
  for (const json& place : report["left_alone"]) {
    EXPECT_EQ(FileSize(place["path"].get<std::string>() + "/000004.log"),
              padded_.size());
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "or a copy; 000004.log looks padded",
                      Run({"trim", top_}));
  ExpectLine({"trim", dir_ / "a-checkpoint"}, 0, "truncated");
}

TEST_F(ParentTest, OtherProgramsFilesAreNotCut) {
  const std::string wal = Crash("db");
  // Under a WAL's name, these bytes pass for a torn header.
  const std::string binary = "\x01\x02\x03";
  const std::vector<std::string> others = {
      Write("000001.log", binary),       Write("queue/000001.log", binary),
      Write("locked/1.log", binary),     Write("encrypted/000004.log", binary),
      Write("mixed/000002.log", binary), Write("days/20261226.log", binary)};
  Write("mixed/000001.log", LogBuilder().Add(100));
  Write("locked/LOCK", "");
  Write("encrypted/LOCK", "");
  Write("encrypted/CURRENT", "\x8f\x13\xc4");
  const std::string zeros = Write("ring/000001.log", std::string(65536, '\0'));
  EXPECT_PRED_FORMAT2(IsSubstring, "queue: left alone", Run({"inspect", top_}));
  EXPECT_PRED_FORMAT2(IsSubstring, "ring: left alone", Run({"trim", top_}));
  EXPECT_EQ(FileSize(wal), kTrimmedBytes);
  EXPECT_EQ(FileSize(zeros), 65536U);
  for (const std::string& path : others) EXPECT_EQ(ReadFile(path), binary);
}

TEST_F(ParentTest, WalWithoutARecordIsCutIfItsDatabaseVouchesForIt) {
  const std::string beside = Crash("db");
  fs::remove(Crash("split", dir_ / "#wals"));
  const std::string apart = Write("#wals/10000009.log", Padded(""));
  WriteFile(beside, Padded(""));
  EXPECT_EQ(RunJson({"trim", top_}).at("clean"), true);
  EXPECT_EQ(FileSize(beside), 0U);
  EXPECT_EQ(FileSize(apart), 0U);
}

TEST_F(ParentTest, WalDirAndItsDatabaseMayBeApart) {
  fs::create_directory(dir_ / "fast");
  const std::string wal = Crash("slow/db", dir_ / "fast/wals");
  Crash("slow/other");
  EXPECT_PRED_FORMAT2(IsSubstring, "its wal_dir, '" + dir_ / "fast/wals'",
                      Run({"trim", dir_ / "slow"}));
  EXPECT_EQ(RunJson({"trim", dir_ / "slow"}).at("clean"), false);
  EXPECT_TRUE(HasPaddedSize(wal));
  Run({"trim", dir_ / "fast"});
  EXPECT_EQ(FileSize(wal), kTrimmedBytes);
}

TEST_F(ParentTest, WalDirIsFoundAlthoughAnOldWalLiesBesideItsDatabase) {
  const std::string wal = Crash("db", dir_ / "wals");
  Write("db/000002.log", "");
  EXPECT_EQ(RunJson({"trim", dir_ / "db"}).at("clean"), false);
  EXPECT_PRED_FORMAT2(IsSubstring, dir_ / "wals", Run({"trim", dir_ / "db"}));
  EXPECT_EQ(RunJson({"trim", top_}).at("clean"), true);
  EXPECT_EQ(FileSize(wal), kTrimmedBytes);
}

TEST_F(ParentTest, DatabaseWithALinkToItsWalDirOnlyReportsThat) {
  Crash("db", dir_ / "wals");
  fs::create_directory_symlink(dir_ / "wals", dir_ / "db/wal");
  EXPECT_EQ(RunJson({"trim", dir_ / "db"}).at("clean"), false);
}

TEST_F(ParentTest, FileWithNoChecksumBelowOrBesideADatabaseIsNotCut) {
  // Its header claims a longer record, as that of a torn one does.
  const std::string noise =
      "\x91\x92\x93\x94\x01\x10\x01" + std::string(300, '\x95');
  const std::string encrypted = Crash("secret/db");
  WriteFile(encrypted, noise);
  Crash("split/db", dir_ / "wals");
  const std::string foreign = Write("split/20261226.log", noise);
  for (const char* parent : {"secret", "split"}) {
    EXPECT_EQ(RunJson({"trim", dir_ / parent}).at("clean"), false);
  }
  EXPECT_TRUE(ReadFile(encrypted) == noise && ReadFile(foreign) == noise);
}

TEST_F(ParentTest, LinkToADatabaseIsNotFollowedAndNotPassedOver) {
  const std::string outside = Crash("db");
  const std::string inside = Crash("parent/db");
  fs::create_directory_symlink("db", dir_ / "parent/alias");
  fs::create_directory_symlink(".", dir_ / "parent/loop");
  fs::create_directory_symlink(path_, dir_ / "parent/link");
  ExpectLine({"trim", dir_ / "parent"}, 1, "link: it is a symbolic link");
  Run({"inspect", dir_ / "parent"}, 1);
  EXPECT_TRUE(HasPaddedSize(inside));
  EXPECT_TRUE(HasPaddedSize(outside));
  ExpectLine({"trim", dir_ / "parent/link"}, 0, "truncated");
  fs::remove(dir_ / "parent/link");
  ExpectLine({"trim", dir_ / "parent"}, 0, inside + ": blank tail, truncated");
}

TEST_F(ParentTest, DirectoryThatIsReplacedAfterTheSearchIsNotCut) {
  const std::string outside = Crash("db");
  Crash("parent/db");
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kOpen && !fs::exists(dir_ / "moved") &&
        static_cast<const char*>(call.data) == dir_ / "parent/db/LOCK") {
      fs::rename(dir_ / "parent/db", dir_ / "moved");
      fs::create_directory_symlink(path_, dir_ / "parent/db");
    }
    return proceed();
  });
  EXPECT_THROW(tools::TrimDirectory(dir_ / "parent", tools::TrimMode::kCut),
               tools::Failure);
  EXPECT_TRUE(HasPaddedSize(outside));
}

TEST_F(ParentTest, UnreadableFolderFailsAParentButNotADatabase) {
  const std::string wal = Crash("db");
  for (const char* name : {"closed", "db/closed", "lost+found"}) {
    fs::create_directory(dir_ / name);
    fs::permissions(dir_ / name, fs::perms::none);
  }
  const auto trim = [&](const std::string& path, int exit_code) {
    std::vector<std::string> words = {command_, "trim", path};
    if (geteuid() == 0) {
      words.insert(words.begin(), {"setpriv", "--bounding-set=-all"});
    }
    std::string output;
    EXPECT_EQ(Subprocess(words).Wait(&output), exit_code) << output;
    EXPECT_PRED_FORMAT2(IsSubstring, "it cannot be searched", output);
  };
  trim(top_, 1);
  EXPECT_TRUE(HasPaddedSize(wal));
  trim(path_, 0);
  EXPECT_EQ(FileSize(wal), kTrimmedBytes);
  for (const char* name : {"closed", "db/closed", "lost+found"}) {
    fs::remove(dir_ / name);
  }
}

TEST_F(ParentTest, WalThatTwoDatabasesShareKeepsTheGapOfEither) {
  const std::string shared = Crash("a");
  WriteFile(shared, Padded(ReadFile(shared).substr(0, 5000)));
  fs::remove(Crash("b"));
  fs::create_hard_link(shared, dir_ / "b/000090.log");
  Write("b/000091.log", LogBuilder().Add(100));
  const json report = RunJson({"trim", top_});
  EXPECT_EQ(FileSize(shared), 4609U);
  for (const int index : {0, 1}) {
    EXPECT_EQ(report["wals"][index]["precedes_gap"], true);
    EXPECT_EQ(report["wals"][index]["copy"], shared + ".cut-4609");
  }
}

TEST_F(ParentTest, CheckpointThatSharesTheTrimmedWalIsNotCalledPadded) {
  const std::string shared = Crash("db");
  Write("checkpoint/CURRENT", "MANIFEST-000005\n");
  fs::create_hard_link(shared, dir_ / "checkpoint/000004.log");
  Write("copy/000004.log", padded_);
  Write("copy/CURRENT", "MANIFEST-000005\n");
  EXPECT_EQ(RunJson({"trim", "--dry-run", top_}).at("left_alone").size(), 2U);
  const json left_alone = RunJson({"trim", top_}).at("left_alone");
  EXPECT_EQ(FileSize(shared), kTrimmedBytes);
  ASSERT_EQ(left_alone.size(), 1U);
  EXPECT_EQ(left_alone[0].at("path"), dir_ / "copy");
}

TEST_F(ParentTest, TrimTakesMoreDatabasesThanTheSoftLimitOnFiles) {
  for (int i = 0; i < 20; ++i) {
    Write(std::to_string(i) + "/LOCK", "");
    Write(std::to_string(i) + "/000004.log", padded_);
  }
  EXPECT_EQ(
      Subprocess({"prlimit", "--nofile=16:", command_, "trim", top_}).Wait(),
      0);
  EXPECT_FALSE(HasPaddedSize(dir_ / "9/000004.log"));
}

TEST_F(ParentTest, StatusReportsEachDatabaseAndDisturbsNone) {
  const Db db = Open(PluginOptions("mode=zeros"), path_);
  PutRange(db.get(), 0, 50);
  EXPECT_EQ(RunJson({"status", top_}).at("database").at("pid"), getpid());
  Crash("stopped");
  const json report = RunJson({"status", top_});
  EXPECT_EQ(report.at("database"), nullptr);
  EXPECT_EQ(report.at("databases").at(0).at("presizing"), true);
  EXPECT_EQ(report.at("databases").at(1).at("directory"), dir_ / "stopped");
  Run({"inspect", top_});
  Run({"trim", top_}, 3);
  PutRange(db.get(), 50, 51);
  EXPECT_EQ(StatsOf(path_).lease_breaks, 0U);
}

}  // namespace
}  // namespace prewal::test
