// What trim leaves, judged by stock RocksDB.

#include "tools/trim.h"

#include "tests/tools/fixture.h"
#include "tools/failure.h"

namespace prewal::test {
namespace {

class TrimTest : public ToolTest {
 protected:
  void TrimTwice() {
    Run({"trim", path_});
    const Files once = FilesIn(path_);
    Run({"trim", path_});
    EXPECT_TRUE(FilesIn(path_) == once);
  }

  // Two WALs of ten records. The older lacks its last but one.
  void WriteTornPair(size_t newer_bytes) {
    std::string older = WriteWal(0, 10);
    const std::string newer = WriteWal(10, 20);
    older_path_ = WalsIn(path_).front();
    WriteFile(older_path_, Padded(older.replace(4096, 512, 512, '\0')));
    WriteFile(Wal(), Padded(newer.substr(0, newer_bytes)));
  }

  std::string older_path_;
};

TEST_F(TrimTest, CleanOrAbsentDirectorySucceeds) {
  ExpectLine({"trim", path_}, 0, "nothing to trim");
  EXPECT_FALSE(fs::exists(path_));
  WriteWal(0, 10);
  const Files before = FilesIn(path_);
  ExpectLine({"trim", path_}, 0, "nothing to trim");
  EXPECT_TRUE(FilesIn(path_) == before);
}

TEST_F(TrimTest, KilledWritersTailGoes) {
  const Db db = Open(PluginOptions("mode=zeros"), stock_path_);
  PutRange(db.get(), 0, 50, kValueBytes);
  SnapshotDirectory(stock_path_, path_);
  const Files before = FilesIn(path_);
  ExpectLine({"trim", "--dry_run", path_}, 0, "blank tail, would be cut");
  ExpectLine({"trim", path_, "--dry-run"}, 0, "blank tail, would be cut");
  EXPECT_TRUE(FilesIn(path_) == before);
  TrimTwice();
  EXPECT_EQ(FileSize(Wal()), 50U * 512);
  EXPECT_EQ(FilesIn(path_).size(), before.size());
  EXPECT_EQ(Recovered(), Always(50));
}

TEST_F(TrimTest, LastWalIsCutToItsLastWholeRecord) {
  const std::string log = WriteWal(0, 2, 70000);
  for (const std::string& torn :
       {Padded(log.substr(0, log.size() - 1)), log.substr(0, log.size() - 1),
        Padded(log.substr(0, 131072)), log.substr(0, 131072)}) {
    WriteFile(Wal(), torn);
    ASSERT_EQ(Recover(options_, path_, RecoveryMode::kAbsoluteConsistency),
              kRefused);
    TrimTwice();
    EXPECT_EQ(Recovered(), Always(1));
    const std::string copy = Wal() + ".cut-" + std::to_string(FileSize(Wal()));
    EXPECT_TRUE(ReadFile(Wal()) + ReadFile(copy) ==
                torn.substr(0, torn.find_last_not_of('\0') + 1));
  }
}

TEST_F(TrimTest, OlderWalStaysTorn) {
  WriteTornPair(5120);
  TrimTwice();
  EXPECT_EQ(FileSize(older_path_), 4097U);
  EXPECT_EQ(FileSize(Wal()), 5120U);
  ExpectLine({"trim", path_}, 0, "stays torn");
  EXPECT_EQ(Recovered(), (std::vector<int64_t>{kGap, kRefused, 8, kGap}));
}

TEST_F(TrimTest, WalWithoutARecordIsNotTheLast) {
  WriteTornPair(100);
  TrimTwice();
  EXPECT_EQ(FileSize(older_path_), 4096U);
  EXPECT_EQ(FileSize(Wal()), 0U);
  EXPECT_EQ(Recovered(), Always(8));
}

TEST_F(TrimTest, RotInAnyWalChangesNothing) {
  WriteTornPair(5000);
  for (const std::string& wal : WalsIn(path_)) {
    const std::string torn = ReadFile(wal);
    WriteFile(wal, std::string(torn).replace(600, 1, "!"));
    const Files before = FilesIn(path_);
    ExpectLine({"trim", path_}, 4, wal + " is corrupt at 512");
    EXPECT_TRUE(FilesIn(path_) == before);
    WriteFile(wal, torn);
  }
}

TEST_F(TrimTest, RecycledWalIsLeftButItsRotIsRefused) {
  LogBuilder stale(3);
  LogBuilder fresh(9);
  for (int i = 0; i < 100; ++i) stale.Add(1000);
  for (const size_t payload_bytes : {1000, 40000}) {
    fresh.Add(payload_bytes);
    const std::string bytes =
        fresh.bytes() + stale.bytes().substr(fresh.size());
    WriteFile(dir_ / "9.log", bytes);
    ExpectLine({"inspect", dir_.path()}, 0, "recycled");
    ExpectLine({"trim", dir_.path()}, 0, "nothing to trim");
    EXPECT_TRUE(ReadFile(dir_ / "9.log") == bytes);
  }
  WriteFile(dir_ / "9.log", ReadFile(dir_ / "9.log").replace(2000, 1, "!"));
  ExpectLine({"trim", dir_.path()}, 4, "corrupt at 1011");
}

TEST_F(TrimTest, LinksAreNotFollowedToCut) {
  const std::string padded = Padded(WriteWal(0, 10));
  const std::string wal = Wal();
  WriteFile(dir_ / "elsewhere", padded);
  fs::remove(wal);
  fs::create_symlink(dir_ / "elsewhere", wal);
  ExpectLine({"trim", path_}, 1, "is a symbolic link");
  EXPECT_TRUE(ReadFile(wal) == padded);
}

TEST_F(TrimTest, InterruptedAtAnyStepAndRepeatedGivesTheSameFiles) {
  for (const size_t newer_bytes : {100, 5000}) {
    fs::remove_all(path_);
    WriteTornPair(newer_bytes);
    SnapshotDirectory(path_, stock_path_);
    Run({"trim", stock_path_});
    const Files expected = FilesIn(stock_path_);
    int step = 0;
    for (bool interrupted = true; interrupted; ++step) {
      SCOPED_TRACE(step);
      SnapshotDirectory(path_, stock_path_);
      int calls = 0;
      kernel_.SetHook([&](Call& call, const Proceed& proceed) {
        return call.op == Op::kClose || calls++ < step ? proceed() : Fail(EIO);
      });
      try {
        tools::TrimDirectory(stock_path_, tools::TrimMode::kCut);
        interrupted = false;
        EXPECT_EQ(calls, step) << "an error was swallowed";
      } catch (const tools::Failure& failure) {
        EXPECT_EQ(failure.exit_code, tools::ExitCode::kFailed);
      }
      kernel_.SetHook(nullptr);
      Run({"trim", stock_path_});
      ASSERT_TRUE(FilesIn(stock_path_) == expected);
    }
    EXPECT_GT(step, 20);
  }
}

}  // namespace
}  // namespace prewal::test
