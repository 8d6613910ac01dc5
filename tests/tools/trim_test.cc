// What trim leaves, judged by stock RocksDB.

#include "tools/trim/trim.h"

#include <fstream>

#include "env/core/format/skip.h"
#include "tests/tools/fixture.h"
#include "tools/common/failure.h"

namespace prewal::test {
namespace {

// As a crash leaves a plain WAL whose size reached the disk before its data.
std::string ZeroedFrom(const std::string& log, size_t from, size_t size_bytes) {
  return log.substr(0, from) + std::string(size_bytes - from, '\0');
}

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
  ExpectLine({"trim", path_}, 0, "no such directory, so no WAL was checked");
  EXPECT_FALSE(fs::exists(path_));
  WriteWal(0, 10);
  const Files before = FilesIn(path_);
  ExpectLine({"trim", path_}, 0, "nothing to trim");
  EXPECT_TRUE(FilesIn(path_) == before);
}

TEST_F(TrimTest, KilledWritersPaddingGoes) {
  const Db db = Open(PluginOptions("mode=zeros"), stock_path_);
  PutRange(db.get(), 0, 50, kValueBytes);
  SnapshotDirectory(stock_path_, path_);
  const Files before = FilesIn(path_);
  ExpectLine({"trim", "--dry_run", path_}, 0, "blank tail, would be truncated");
  ExpectLine({"trim", path_, "--dry-run"}, 0, "blank tail, would be truncated");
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

// A power cut leaves each of these files, but here they have lost synced
// records. So recovery must not hide the damage, and only trim may remove it.
TEST_F(TrimTest, StrictModeRefusesWhatMayBeALossOfSyncedRecords) {
  PutRange(Open(options_, path_).get(), 0, 10, kValueBytes);
  const std::string log = ReadFile(Wal());
  const std::string skipped = Skipped(log, 2048);
  for (const std::string& file :
       {Padded(std::string(log).replace(4096, 512, 512, '\0')),
        log.substr(0, 4200), skipped.substr(0, skipped.size() - 1000)}) {
    SCOPED_TRACE(file.size());
    WriteFile(Wal(), file);
    EXPECT_EQ(
        Recover(PluginOptions(), path_, RecoveryMode::kAbsoluteConsistency),
        kRefused);
    ExpectLine({"trim", path_}, 0, "with a copy in");
    EXPECT_EQ(Recovered(), Always(8));
  }
}

TEST_F(TrimTest, WalWithASkipNeedsNoCut) {
  const std::string file = Skipped(WriteWal(0, 10), 2048);
  WriteFile(Wal(), file);
  ExpectLine({"inspect", path_}, 0, "records 10, skips 1");
  ExpectLine({"trim", path_}, 0, "nothing to trim");
  WriteFile(Wal(), Padded(file));
  TrimTwice();
  EXPECT_TRUE(ReadFile(Wal()) == file);
  EXPECT_EQ(Recovered(), Always(10));
}

TEST_F(TrimTest, CopyOfAWalWithASkipMayEndAnywhere) {
  const std::string log = WriteWal(0, 6);
  const std::string file = Skipped(log, 2048);
  const std::string padded = Padded(log.substr(0, 2048));
  const size_t second_block = padded.size() + core::kBlockBytes;
  const size_t stretched_end = file.size() - 512;
  for (const std::string& copy :
       {file.substr(0, 5000), file.substr(0, padded.size() + 3),
        file.substr(0, padded.size() + 4096), file.substr(0, second_block),
        file.substr(0, second_block + 700), file.substr(0, stretched_end - 1),
        file.substr(0, stretched_end + 100),
        padded + core::LoneLastFragment()}) {
    SCOPED_TRACE(copy.size());
    WriteFile(Wal(), copy);
    ExpectLine({"inspect", path_}, 5, "torn at");
    Run({"trim", path_});
    EXPECT_EQ(Recovered(), Always(copy.size() > stretched_end ? 5 : 4));
  }
}

TEST_F(TrimTest, HoleBesideASkipIsCorrupt) {
  const std::string file = Skipped(WriteWal(0, 10), 2048);
  for (const size_t hole : {size_t{512}, size_t{1536}, file.size() - 1024}) {
    WriteFile(Wal(), std::string(file).replace(hole, 512, 512, '\0'));
    const std::string verdict = "corrupt at " + std::to_string(hole);
    ExpectLine({"inspect", path_}, 4, verdict);
    ExpectLine({"trim", path_}, 4, verdict);
  }
}

TEST_F(TrimTest, FileOfAMoveGoesOnlyOnceTheWalsNameIsDurable) {
  const std::string log = WriteWal(0, 10);
  const std::string spare = Wal() + ".prewal-tmp";
  const std::string orphan = path_ + "/000099.log.prewal-tmp";
  WriteFile(spare, Skipped(log, 2048));
  WriteFile(orphan, log);
  ExpectLine({"trim", "--dry_run", path_}, 0, "would be removed");
  {
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      return call.op == Op::kFsync ? Fail(EIO) : proceed();
    });
    EXPECT_THROW(tools::TrimDirectory(path_, tools::TrimMode::kCut),
                 tools::Failure);
  }
  EXPECT_TRUE(fs::exists(spare));
  ExpectLine({"trim", path_}, 0, spare + ": left by a move, removed");
  EXPECT_FALSE(fs::exists(spare));
  EXPECT_TRUE(fs::exists(orphan));
  EXPECT_EQ(Recovered(), Always(10));
}

TEST_F(TrimTest, FileOfAMoveStaysWhileTheDatabaseRuns) {
  options_.wal_dir = dir_ / "wals";
  const Db db = Open(options_, path_);
  const std::string spare = WalsIn(options_.wal_dir).back() + ".prewal-tmp";
  WriteFile(spare, "");
  ExpectLine({"trim", options_.wal_dir}, 3,
             "is live in process " + std::to_string(getpid()));
  EXPECT_TRUE(fs::exists(spare));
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

TEST_F(TrimTest, PlainWalThatEndsInZerosIsTorn) {
  constexpr size_t kRecordBytes = 733;
  const std::string log = WriteWal(0, 10, 700);
  ASSERT_EQ(log.size(), 10 * kRecordBytes);
  // From a page, a 1 KiB block, a record, its header and its payload.
  for (const size_t from : {4096, 7168, 5864, 5867, 6000}) {
    for (const size_t size_bytes : {7330, 8192, 32768, 100001}) {
      SCOPED_TRACE(std::to_string(from) + " to " + std::to_string(size_bytes));
      WriteFile(Wal(), ZeroedFrom(log, from, size_bytes));
      const size_t end = core::RoundDown(from, kRecordBytes);
      ExpectLine({"inspect", path_}, 5, "torn at " + std::to_string(end));
      Run({"trim", path_});
      EXPECT_TRUE(ReadFile(Wal()) == log.substr(0, end));
    }
  }
  EXPECT_EQ(Recovered(), Always(8));
}

TEST_F(TrimTest, RecyclableWalThatEndsInZerosIsTorn) {
  LogBuilder log(9);
  for (int i = 0; i < 5; ++i) log.Add(1000);
  WriteFile(dir_ / "9.log", ZeroedFrom(log.bytes(), 4096, log.size()));
  ExpectLine({"trim", dir_.path()}, 0,
             "torn at 4044, truncated from 5055 to 4044");
}

TEST_F(TrimTest, OlderPlainWalThatEndsInZerosShowsItsGap) {
  for (const size_t from : {4096, 4200}) {
    fs::remove_all(path_);
    WriteTornPair(5120);
    const std::string older =
        ReadFile(older_path_).substr(0, 4096) + LogBuilder().Add(505);
    WriteFile(older_path_, ZeroedFrom(older, from, 5120));
    TrimTwice();
    EXPECT_EQ(FileSize(older_path_), 4097U);
    EXPECT_EQ(Recovered(), (std::vector<int64_t>{kGap, kRefused, 8, kGap}));
  }
}

TEST_F(TrimTest, ZerosDoNotExcuseCorruptionInAPlainWal) {
  LogBuilder log;
  log.Add(2000);
  log.Add(std::string(100, 'x') + std::string(3, '\0'));
  const auto expect_corrupt = [&](const std::string& bytes,
                                  const char* verdict) {
    WriteFile(dir_ / "9.log", bytes);
    ExpectLine({"trim", dir_.path()}, 4, verdict);
  };
  std::string bytes = log.bytes();
  expect_corrupt(std::string(bytes).replace(2050, 1, "!"), "corrupt at 2007");
  expect_corrupt(std::string(bytes).replace(512, 512, 512, '\0'),
                 "corrupt at 0");
  expect_corrupt(ZeroedFrom(bytes.replace(50, 1, "!"), 2007, 4096),
                 "corrupt at 0");
  expect_corrupt(ZeroedFrom("\x7f"
                            "ELF\x02\x71\x63",
                            7, 4096),
                 "corrupt at 0");
}

TEST_F(TrimTest, TextWithAWalsNameIsLeftAlone) {
  const std::string padded = Padded(WriteWal(0, 10));
  const std::string wal = Wal();
  const std::string notes = path_ + "/20261226.log";
  for (const std::string& text :
       {std::string("Start:"), std::string("Start:\n"), std::string("ok\n"),
        std::string("Start:\tnow\r\n"), std::string("Début à 8 h"),
        std::string(100000, 'x'), Padded("Start:\n")}) {
    SCOPED_TRACE(text.substr(0, 10));
    WriteFile(wal, padded);
    WriteFile(notes, text);
    ExpectLine({"inspect", notes}, 0, "not a log");
    EXPECT_PRED_FORMAT2(testing::IsSubstring, notes + ": not a log",
                        Run({"trim", path_}));
    EXPECT_TRUE(ReadFile(notes) == text);
    EXPECT_EQ(FileSize(wal), 5120U);
  }
}

TEST_F(TrimTest, WalWithAnUnknownTypeIsLeftAlone) {
  LogBuilder log;
  log.Add(100);
  log.AddUnsplit(12, "pads its block");
  std::string bytes = log.bytes();
  bytes.resize(core::kBlockBytes);
  bytes += LogBuilder().Add(100);
  for (const std::string& file : {bytes, Padded(bytes)}) {
    WriteFile(dir_ / "9.log", file);
    ExpectLine({"inspect", dir_.path()}, 0, "unknown format");
    ExpectLine({"trim", dir_.path()}, 0, "unknown format, so it is left alone");
    EXPECT_TRUE(ReadFile(dir_ / "9.log") == file);
  }
}

TEST_F(TrimTest, WalThatIsTornInItsFirstRecordIsNotText) {
  // A checksum may be four letters.
  const std::string log = LogBuilder().Add(400).replace(0, 4, "Star");
  for (const size_t bytes : {1, 2, 3, 4, 5, 6, 7, 8, 300}) {
    WriteFile(dir_ / "9.log", log.substr(0, bytes));
    ExpectLine({"trim", dir_.path()}, 0, "torn at 0, truncated from");
    EXPECT_EQ(FileSize(dir_ / "9.log"), 0U);
  }
}

TEST_F(TrimTest, WalThatBeginsWithTextIsCorrupt) {
  LogBuilder log;
  log.Add(70000);
  WriteFile(dir_ / "9.log",
            std::string(log.bytes()).replace(0, 32768, 32768, 'x'));
  ExpectLine({"trim", dir_.path()}, 4, "corrupt at 0");
}

TEST_F(TrimTest, HolesAreNotRead) {
  LogBuilder log(9);
  log.Add(1000);
  const std::string wal = dir_ / "9.log";
  uint64_t read_bytes = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPread) read_bytes += call.bytes;
    return read_bytes > 16 * core::kMiB ? Fail(EIO) : proceed();
  });
  WriteFile(wal, log.bytes());
  fs::resize_file(wal, 20 * core::kGiB);
  tools::TrimDirectory(dir_.path(), tools::TrimMode::kCut);
  ASSERT_EQ(FileSize(wal), log.size());

  fs::resize_file(wal, 20 * core::kGiB);
  std::ofstream(wal, std::ios::app) << "stale bytes";
  EXPECT_TRUE(
      tools::SurveyFile(wal, std::nullopt).Is(core::Verdict::kRecycled));
}

TEST_F(TrimTest, CorruptionInAnyWalChangesNothing) {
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

TEST_F(TrimTest, RecycledWalIsLeftButItsCorruptionIsRefused) {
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
        // It may be fewer, since trim also looks at other processes.
        EXPECT_LE(calls, step) << "an error was swallowed";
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
