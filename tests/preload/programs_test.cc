// The preload in whole programs, and the commands that go with it.

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

using testing::IsNotSubstring;
using testing::IsSubstring;
using Words = std::vector<std::string>;

class ProgramsTest : public DbTest {
 protected:
  static std::string Run(const Words& words, int exit_code = 0) {
    std::string output;
    EXPECT_EQ(Subprocess(words).Wait(&output), exit_code) << output;
    return output;
  }

  static std::string RunPreloaded(Words words, int exit_code = 0,
                                  const std::string& options = "mode=zeros") {
    words.insert(words.begin(),
                 {PREWAL_COMMAND, "run", "--options=" + options, "--"});
    return Run(words, exit_code);
  }
};

TEST_F(ProgramsTest, ExportsOnlyCallsOfTheCLibraryAndNeedsNoCppRuntime) {
  std::istringstream symbols(Run(
      {"nm", "-D", "--defined-only", "--format=just-symbols", PREWAL_PRELOAD}));
  int count = 0;
  for (std::string name; symbols >> name; ++count) {
    const bool is_old_stat = name.find("xstat") != std::string::npos;
    EXPECT_TRUE(is_old_stat || dlsym(RTLD_NEXT, name.c_str()) != nullptr)
        << name;
    EXPECT_NE(name.substr(0, 2), "_Z");
    EXPECT_NE(name.substr(0, 5), "__cxa");
  }
  EXPECT_GT(count, 20);
  const std::string needs = Run({"readelf", "-d", PREWAL_PRELOAD});
  for (const char* library : {"stdc++", "gcc_s", "rocksdb", "leveldb"}) {
    EXPECT_PRED_FORMAT2(IsNotSubstring, library, needs);
  }
}

TEST_F(ProgramsTest, BadOptionStopsTheProgramAtStart) {
  EXPECT_EQ(Run({"LD_PRELOAD=" PREWAL_PRELOAD, "PREWAL_OPTIONS=mode=fast",
                 "echo", "ran"},
                2),
            "prewal: bad value 'fast' for mode: expected auto, zeros, "
            "fallocate, sparse or off (in PREWAL_OPTIONS)\n");
  EXPECT_PRED_FORMAT2(IsSubstring, "for log_file: expected an absolute path",
                      RunPreloaded({"true"}, 2, "log_file=/no/such/dir/log"));
}

TEST_F(ProgramsTest, IsHarmlessInShells) {
  for (const char* shell : {"sh", "bash"}) {
    EXPECT_EQ(
        RunPreloaded({shell, "-c",
                      "cd \"$0\"; exec 3>1.log; echo a >&3; "
                      "sh -c 'echo b >&3'; echo c >2.log; cat 1.log 2.log",
                      dir_.path()}),
        "a\nb\nc\n");
  }
}

TEST_F(ProgramsTest, RunPassesOnTheExitCodeAndRefusesWhatCannotWork) {
  RunPreloaded({"sh", "-c", "exit 7"}, 7);
  EXPECT_PRED_FORMAT2(IsSubstring, "not in PATH", RunPreloaded({"nosuch"}, 1));
  EXPECT_PRED_FORMAT2(IsSubstring, "is linked fully statically",
                      RunPreloaded({PREWAL_TEST_STATIC_PROGRAM}, 1));

  const std::string script = dir_ / "script";
  WriteFile(script, "#!" PREWAL_TEST_STATIC_PROGRAM "\n");
  ASSERT_EQ(chmod(script.c_str(), 0755), 0);
  EXPECT_PRED_FORMAT2(IsSubstring, "statically", RunPreloaded({script}, 1));
}

TEST_F(ProgramsTest, RunRefusesASetuidProgram) {
  const std::string program = dir_ / "true";
  std::filesystem::copy_file("/bin/true", program);
  if (chown(program.c_str(), 65534, 65534) != 0) GTEST_SKIP() << "needs root";
  ASSERT_EQ(chmod(program.c_str(), 04755), 0);
  EXPECT_PRED_FORMAT2(IsSubstring, "is setuid", RunPreloaded({program}, 1));
}

TEST_F(ProgramsTest, StatusNamesTheWriterAndLeavesItsLeaseAlone) {
  Db db = Open(PluginOptions("mode=zeros"), path_);
  PutRange(db.get(), 0, 1);
  const std::string pid = std::to_string(getpid());
  EXPECT_PRED_FORMAT2(IsSubstring, Wal() + ": pre-sized by process " + pid,
                      Run({PREWAL_COMMAND, "status", path_}));
  EXPECT_PRED_FORMAT2(IsSubstring, "\"pid\": " + pid,
                      Run({PREWAL_COMMAND, "status", "--json", path_}));
  EXPECT_TRUE(IsLeased(Wal()));
  db.reset();
  EXPECT_PRED_FORMAT2(IsSubstring, "not pre-sized",
                      Run({PREWAL_COMMAND, "status", path_}));
  EXPECT_PRED_FORMAT2(IsSubstring, "Not a directory",
                      Run({PREWAL_COMMAND, "status", Wal()}, 1));
}

#ifdef PREWAL_DB_BENCH
class DbBenchTest : public ProgramsTest {
 protected:
  Words Fill() const {
    return {PREWAL_DB_BENCH, "--benchmarks=fillseq",      "--sync=1",
            "--num=2000",    "--write_buffer_size=65536", "--db=" + path_};
  }
  const std::string log_file_ = dir_ / "prewal.txt";
};

TEST_F(DbBenchTest, NeedsNoFlagAndLogsOnceForAllItsWals) {
  RunPreloaded(Fill(), 0, "mode=zeros;log_file=" + log_file_);
  const std::string log = ReadFile(log_file_);
  EXPECT_PRED_FORMAT2(IsSubstring, "prewal: pre-sizing the WAL", log);
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 2) << log;
}

TEST_F(DbBenchTest, ClosedDatabaseIsNotReportedAsPresized) {
  RunPreloaded(Fill(), 0, "mode=zeros;metrics_file=" + dir_ / "db.prom");
  const std::string metrics = ReadFile(dir_ / "db.prom");
  EXPECT_PRED_FORMAT2(IsSubstring, "kind=\"presized\"} 2000\n", metrics);
  EXPECT_PRED_FORMAT2(IsSubstring, "reason=\"closed\"} 1\n", metrics);
}

TEST_F(DbBenchTest, PreloadLeavesThePluginsWalsToIt) {
  Words words = Fill();
  words.insert(words.begin(),
               {"LD_PRELOAD=" PREWAL_LIBRARY ":" PREWAL_PRELOAD,
                "PREWAL_OPTIONS=mode=zeros;log_file=" + log_file_});
  words.emplace_back("--fs_uri=id=prewal;mode=zeros");
  Run(words);
  const std::string log = ReadFile(path_ + "/LOG");
  EXPECT_PRED_FORMAT2(IsSubstring, "prewal: pre-sizing the WAL", log);
  EXPECT_PRED_FORMAT2(IsNotSubstring, "lease", log);
  EXPECT_FALSE(std::filesystem::exists(log_file_));
}
#endif

}  // namespace
}  // namespace prewal::test
