// The preload in whole programs, and the commands that go with it.

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <sstream>
#include <thread>

#include "tests/support/log_builder.h"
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
  EXPECT_PRED_FORMAT2(IsSubstring,
                      "for log_file: expected a file's absolute path",
                      RunPreloaded({"true"}, 2, "log_file=/no/such/dir/log"));
}

TEST_F(ProgramsTest, FileThatCannotBeWrittenStopsNoProgram) {
  EXPECT_EQ(Run({"LD_PRELOAD=" PREWAL_PRELOAD,
                 "PREWAL_OPTIONS=log_file=/no/such/log;metrics_file=/dev/null",
                 "echo", "ran"}),
            "ran\n");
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

TEST_F(ProgramsTest, RunNamesTheFileForAnotherCLibrary) {
  std::string program = ReadFile("/bin/true");
  program.replace(program.find("ld-linux"), 8, "ld-musl-");
  const std::string path = dir_ / "program";
  WriteFile(path, program);
  ASSERT_EQ(chmod(path.c_str(), 0755), 0);
  const std::string message = RunPreloaded({path}, 1);
  EXPECT_PRED_FORMAT2(IsSubstring, "-musl, but ", message);
#ifdef __x86_64__
  EXPECT_PRED_FORMAT2(IsSubstring, "-x86_64-musl.tar.gz", message);
#endif
}

TEST_F(ProgramsTest, RunRefusesAFileThatItCouldNotWrite) {
  EXPECT_PRED_FORMAT2(
      IsSubstring, "cannot write /proc/self/db.prom",
      RunPreloaded({"true"}, 1, "metrics_file=/proc/self/db.prom"));
  EXPECT_PRED_FORMAT2(IsSubstring, "cannot write /proc/self/log",
                      RunPreloaded({"true"}, 1, "log_file=/proc/self/log"));
  EXPECT_PRED_FORMAT2(IsSubstring, "expected a regular file's",
                      RunPreloaded({"true"}, 2, "metrics_file=/dev/null"));
}

TEST_F(ProgramsTest, CommandIgnoresAPreloadThatItInherits) {
  const std::string wal = dir_ / "1.log";
  const std::string padded = Padded(LogBuilder().Add(100));
  WriteFile(wal, padded);
  const std::string preload = "LD_PRELOAD=" PREWAL_PRELOAD;
  EXPECT_PRED_FORMAT2(IsSubstring, "blank tail, would be truncated",
                      Run({preload, "PREWAL_OPTIONS=bad", PREWAL_COMMAND,
                           "trim", "--dry_run", dir_.path()}));
  EXPECT_EQ(FileSize(wal), padded.size());
}

TEST_F(ProgramsTest, CopyOfAWalIsNotReportedButAWalDirIs) {
  const std::string log_file = dir_ / "prewal.txt";
  const std::string metrics_file = dir_ / "db.prom";
  const std::string options =
      "mode=zeros;log_file=" + log_file + ";metrics_file=" + metrics_file;
  // Both write a WAL with no LOCK beside it; the first syncs it only once.
  RunPreloaded({PREWAL_PRELOADED_CALLS, "--gtest_filter=CallsTest.KeepsErrno"},
               0, options);
  EXPECT_FALSE(std::filesystem::exists(log_file));
  EXPECT_PRED_FORMAT2(IsNotSubstring, "directory=", ReadFile(metrics_file));

  RunPreloaded({PREWAL_PRELOADED_CALLS, "--gtest_filter=*SizesAreLogical*"}, 0,
               options);
  EXPECT_PRED_FORMAT2(IsSubstring, "pre-sizing the WAL in /",
                      ReadFile(log_file));
  EXPECT_PRED_FORMAT2(IsSubstring, "directory=", ReadFile(metrics_file));
}

TEST_F(ProgramsTest, RunRefusesASetuidProgram) {
  const std::string program = dir_ / "true";
  std::filesystem::copy_file("/bin/true", program);
  if (chown(program.c_str(), 65534, 65534) != 0) GTEST_SKIP() << "needs root";
  ASSERT_EQ(chmod(program.c_str(), 04755), 0);
  EXPECT_PRED_FORMAT2(IsSubstring, "is setuid", RunPreloaded({program}, 1));
}

TEST_F(ProgramsTest, StatusNamesTheWriterAndDoesNotCountAsAReader) {
  Db db = Open(PluginOptions("mode=zeros"), path_);
  PutRange(db.get(), 0, 1);
  // A quiet WAL would lose its padding while the command watches.
  std::atomic<bool> is_done{false};
  std::thread writer([&] {
    for (; !is_done; usleep(10000)) PutRange(db.get(), 0, 1);
  });
  const std::string pid = std::to_string(getpid());
  EXPECT_PRED_FORMAT2(IsSubstring, Wal() + ": pre-sized by process " + pid,
                      Run({PREWAL_COMMAND, "status", path_}));
  EXPECT_PRED_FORMAT2(IsSubstring, "\"pid\": " + pid,
                      Run({PREWAL_COMMAND, "status", "--json", path_}));
  is_done = true;
  writer.join();
  EXPECT_EQ(StatsOf(path_).lease_breaks, 0U);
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

TEST_F(DbBenchTest, RecoveryLogsThePaddingThatItRemoves) {
  PutRange(Open(StockOptions(), path_).get(), 0, 1);
  WriteFile(Wal(), Padded(ReadFile(Wal())));
  RunPreloaded({PREWAL_DB_BENCH, "--benchmarks=stats", "--use_existing_db",
                "--db=" + path_},
               0, "log_file=" + log_file_);
  EXPECT_PRED_FORMAT2(IsSubstring, "prewal: removed the padding",
                      ReadFile(log_file_));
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
  EXPECT_PRED_FORMAT2(IsNotSubstring, "being_read", log);
  EXPECT_FALSE(std::filesystem::exists(log_file_));
}
#endif

}  // namespace
}  // namespace prewal::test
