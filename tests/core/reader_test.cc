// Readers that come through prewal, of live WALs and of crashed ones.

#include <filesystem>
#include <thread>

#include "env/core/crashed/leftover.h"
#include "env/core/wal_reader.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using ReaderTest = CoreTest;

std::string ReadOn(core::WalReader* reader) {
  std::string bytes(core::kMiB, '?');
  size_t read_bytes = 0;
  EXPECT_EQ(reader->Read(bytes.size(), bytes.data(), &read_bytes), 0);
  return bytes.substr(0, read_bytes);
}

uint64_t ShownSize(const std::string& path) {
  uint64_t size_bytes = 0;
  EXPECT_EQ(core::ShownSize(path, &size_bytes), 0);
  return size_bytes;
}

TEST_F(ReaderTest, FollowsALiveWalUnderAnyNameWithoutBreakingItsLease) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  std::filesystem::create_directory_symlink(dir_.path(), dir_ / "link");
  std::unique_ptr<core::WalReader> reader;
  ASSERT_EQ(core::WalReader::Open(dir_ / "link/000007.log", &reader), 0);
  std::string seen;
  for (int i = 0; i < 5; ++i) {
    wal.Commit(1, 20000);
    seen += ReadOn(reader.get());
    EXPECT_EQ(ShownSize(path_), seen.size());
  }
  EXPECT_TRUE(wal.IsPadded());
  wal.Commit(1);
  ASSERT_EQ(wal.writer().Close(), 0);
  EXPECT_TRUE(seen + ReadOn(reader.get()) == wal.expected());
}

TEST_F(ReaderTest, ReaderThatCameBeforeAnUnguardedWriterSeesNoPadding) {
  WriteFile(path_, "");
  std::unique_ptr<core::WalReader> reader;
  ASSERT_EQ(core::WalReader::Open(path_, &reader), 0);
  ASSERT_NE(reader, nullptr);
  TestWal wal(path_, "mode=zeros;guard_readers=false");
  wal.Commit(3);
  ASSERT_TRUE(wal.IsPadded());
  EXPECT_EQ(ReadOn(reader.get()), wal.expected());
}

TEST_F(ReaderTest, ShowsACrashedWalWithoutChangingIt) {
  LogBuilder log;
  WriteFile(path_, Padded(log.Add(100)));
  std::unique_ptr<core::WalReader> reader;
  ASSERT_EQ(core::WalReader::Open(path_, &reader), 0);
  EXPECT_EQ(ReadOn(reader.get()), log.bytes());
  EXPECT_EQ(ShownSize(path_), log.size());
  EXPECT_TRUE(ReadFile(path_) == Padded(log.bytes()));

  const std::string appended = log.Add(50);
  WriteFile(path_, log.bytes());
  EXPECT_EQ(ReadOn(reader.get()), appended);
}

TEST_F(ReaderTest, ScansAnUnchangedFileOnce) {
  LogBuilder log;
  WriteFile(path_, Padded(log.Add(100)));
  EXPECT_EQ(ShownSize(path_), log.size());
  int reads = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPread) ++reads;
    return proceed();
  });
  EXPECT_EQ(ShownSize(path_), log.size());
  EXPECT_EQ(reads, 0);
  for (int i = 0; i < 5; ++i) {
    log.Add(100);
    WriteFile(path_, Padded(log.bytes()));
    EXPECT_EQ(ShownSize(path_), log.size());
  }
}

// A checkpoint fails if it cannot read as much as it was told.
TEST_F(ReaderTest, SizeNeverRunsAheadOfWhatCanBeRead) {
  TestWal wal(path_);
  int checks = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    const ssize_t result = proceed();
    if (call.op != Op::kPwrite || call.WritesZeros()) return result;
    std::string bytes(ShownSize(path_), '\0');
    std::unique_ptr<core::WalReader> reader;
    size_t read_bytes = 0;
    EXPECT_EQ(core::WalReader::Open(path_, &reader), 0);
    EXPECT_EQ(reader->Read(bytes.size(), bytes.data(), &read_bytes), 0);
    EXPECT_EQ(read_bytes, bytes.size());
    ++checks;
    return result;
  });
  wal.Commit(40);
  EXPECT_EQ(checks, 40);
}

TEST_F(ReaderTest, ReadsOnlyTheEndOfALongLogUnlessItIsTorn) {
  LogBuilder log;
  while (log.size() < 2 * core::kJudgedBytes) log.Add(100000);
  const uint64_t whole_bytes = log.size();
  log.Add(100);
  for (const uint64_t lost_bytes : {0, 50}) {
    WriteFile(path_, Padded(log.bytes().substr(0, log.size() - lost_bytes)));
    uint64_t read_bytes = 0;
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.op == Op::kPread) read_bytes += call.bytes;
      return proceed();
    });
    EXPECT_EQ(ShownSize(path_), lost_bytes == 0 ? log.size() : whole_bytes);
    EXPECT_LT(read_bytes,
              (lost_bytes == 0 ? core::kJudgedBytes : log.size()) + core::kMiB);
  }
}

TEST_F(ReaderTest, FindsTheStartOfATornRecordOfAnySize) {
  LogBuilder log;
  const std::string first = log.Add(100);
  log.Add(core::kJudgedBytes + core::kMiB);
  for (const uint64_t end :
       {log.size() - 1, core::RoundDown(log.size(), core::kBlockBytes)}) {
    WriteFile(path_, Padded(log.bytes().substr(0, end)));
    EXPECT_EQ(ShownSize(path_), first.size());
  }
}

TEST_F(ReaderTest, TornEndIsHiddenUnlessALaterWalHoldsARecord) {
  const std::string record = LogBuilder().Add(100);
  const std::string part = record.substr(0, 50);
  const std::string later = dir_ / "000010.log";
  const std::string archived = dir_ / "archive/000006.log";
  std::filesystem::create_directory(dir_ / "archive");
  WriteFile(path_, Padded(record + part));
  WriteFile(archived, Padded(record + part));
  EXPECT_EQ(ShownSize(archived), 108U);
  const std::pair<std::string, uint64_t> cases[] = {
      {"", 107},   {record, 108},       {Padded(""), 107},
      {part, 107}, {Padded(part), 107}, {Padded(record), 108}};
  for (const auto& [later_bytes, shown_bytes] : cases) {
    WriteFile(later, later_bytes);
    EXPECT_EQ(ShownSize(path_), shown_bytes);
    ASSERT_EQ(core::TrimLeftover(later), 0);
    EXPECT_EQ(ShownSize(path_), shown_bytes);
  }
}

TEST_F(ReaderTest, HiddenTearIsOwedUntilItsCutIsSynced) {
  const std::string later = dir_ / "000008.log";
  WriteFile(path_, Padded(LogBuilder().Add(100) + "torn"));
  ASSERT_EQ(ShownSize(path_), 107U);
  {
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      return call.IsSync() && FileSize(path_) == 107 ? Fail(EIO) : proceed();
    });
    EXPECT_EQ(core::CutHiddenTears(later, nullptr), EIO);
    EXPECT_EQ(core::CutHiddenTears(later, nullptr), EIO);
  }
  EXPECT_EQ(core::CutHiddenTears(later, nullptr), 0);
  EXPECT_EQ(ReadFile(path_ + ".cut-107"), "torn");
}

TEST_F(ReaderTest, DataBehindALongHoleIsNeverCut) {
  const std::string file = Padded(
      LogBuilder().Add(100) + std::string(2 * core::kJudgedBytes, '\0') + "x");
  WriteFile(path_, file);
  EXPECT_EQ(ShownSize(path_), file.size());
}

TEST_F(ReaderTest, ReadErrorIsNotTakenForZeros) {
  const std::string file = Padded(LogBuilder().Add(core::kMiB));
  WriteFile(path_, file);
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.op == Op::kPread && call.offset == core::kMiB / 2 ? Fail(EIO)
                                                                  : proceed();
  });
  uint64_t size_bytes = 0;
  EXPECT_EQ(core::ShownSize(path_, &size_bytes), EIO);
  EXPECT_EQ(core::TrimLeftover(path_), EIO);
  EXPECT_EQ(FileSize(path_), file.size());
}

TEST_F(ReaderTest, NextWalTrimsLeftoversButLosesNoByte) {
  LogBuilder log;
  const std::string first = log.Add(100);
  const std::string partial = log.Add(100).substr(0, 60);
  std::string rotten = Padded(log.bytes());
  rotten[50] ^= 1;
  WriteFile(dir_ / "000001.log", Padded(first));
  WriteFile(dir_ / "000002.log", Padded(first + partial));
  WriteFile(dir_ / "000003.log", rotten);

  TestWal wal(path_);
  EXPECT_EQ(ReadFile(dir_ / "000001.log"), first);
  EXPECT_EQ(ReadFile(dir_ / "000002.log"), first + partial[0]);
  EXPECT_EQ(ReadFile(dir_ / "000002.log.cut-108"), partial.substr(1));
  EXPECT_TRUE(ReadFile(dir_ / "000003.log") == rotten);
  EXPECT_PRED_FORMAT2(
      testing::IsSubstring,
      "000002.log was torn at offset 107: truncated it inside the torn record, "
      "so that recovery sees the gap; 59 bytes",
      wal.InfoLog());
  EXPECT_PRED_FORMAT2(testing::IsSubstring,
                      "removed the padding that a crash left in",
                      wal.InfoLog());
}

}  // namespace
}  // namespace prewal::test
