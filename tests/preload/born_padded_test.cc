// A WAL that begins in a spare, and so is padded before its first write. It
// takes a journal, so spare_test.cc runs these on a volume that has one.

#include "tests/preload/fixture.h"

namespace prewal::test {
namespace {

class BornPaddedTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(IsPreloaded());
    WriteFile(dir_ / "LOCK", "");
  }
  void TearDown() override { close(fd_); }

  // Fills WALs until one is born padded. Each is opened before the last is
  // closed.
  void Switch(int flags = O_RDWR) {
    for (int number = 1; number < 50; ++number) {
      path_ = dir_ / (std::to_string(number) + ".log");
      log_ = LogBuilder();
      close(std::exchange(
          fd_, open(path_.c_str(), flags | O_CREAT | O_TRUNC, 0644)));
      ASSERT_GE(fd_, 0);
      if (FileSize(path_) > 0) return;
      for (int commits = 0; commits < 20; ++commits) Commit();
    }
    FAIL() << "no WAL was born padded";
  }

  void Commit() {
    const std::string record = log_.Add(20000);
    ASSERT_EQ(write(fd_, record.data(), record.size()),
              static_cast<ssize_t>(record.size()));
    ASSERT_EQ(fdatasync(fd_), 0);
  }

  void ExpectClosesAsStock() {
    ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
    EXPECT_TRUE(ReadUnseen(path_) == log_.bytes());
  }

  ScratchDir dir_;
  std::string path_;
  LogBuilder log_;
  int fd_ = -1;
};

TEST_F(BornPaddedTest, LooksEmptyToItsProcessAndClosesEmpty) {
  Switch();
  struct stat status {};
  ASSERT_EQ(fstat(fd_, &status), 0);
  EXPECT_EQ(status.st_size, 0);
  EXPECT_EQ(std::filesystem::file_size(path_), 0U);
  EXPECT_EQ(lseek(fd_, 0, SEEK_CUR), 0);
  ExpectClosesAsStock();
}

TEST_F(BornPaddedTest, ReaderInItsProcessGetsOnlyRecords) {
  Switch();
  const int reader = open(path_.c_str(), O_RDONLY);
  std::string bytes(100000, '\0');
  EXPECT_EQ(read(reader, bytes.data(), bytes.size()), 0);
  Commit();
  bytes.resize(read(reader, bytes.data(), bytes.size()));
  EXPECT_TRUE(bytes == log_.bytes());
  EXPECT_GT(FileSize(path_), log_.size());
  close(reader);
  ExpectClosesAsStock();
}

TEST_F(BornPaddedTest, DescriptorIsClosedOnExecOnlyIfAskedTo) {
  Switch(O_WRONLY | O_CLOEXEC);
  EXPECT_EQ(fcntl(fd_, F_GETFD), FD_CLOEXEC);
}

TEST_F(BornPaddedTest, DescriptorIsOtherwiseInherited) {
  Switch(O_WRONLY);
  EXPECT_EQ(fcntl(fd_, F_GETFD), 0);
}

TEST_F(BornPaddedTest, UseThatIsNotServedFindsAnEmptyFile) {
  Switch();
  const int duplicate = dup(fd_);
  EXPECT_EQ(FileSize(path_), 0U);
  ASSERT_EQ(write(duplicate, "text", 4), 4);
  close(duplicate);
  EXPECT_EQ(ReadUnseen(path_), "text");
}

TEST_F(BornPaddedTest, TextIsNotPadded) {
  Switch();
  const std::string line(40000, 't');
  ASSERT_EQ(write(fd_, line.data(), line.size()), 40000);
  EXPECT_TRUE(ReadUnseen(path_) == line);
}

TEST_F(BornPaddedTest, StaysPaddedUnderStdio) {
  Switch();
  FILE* stream = fdopen(std::exchange(fd_, -1), "w");
  ASSERT_NE(stream, nullptr);
  ASSERT_TRUE(CommitTo(stream, log_.Add(100)));
  EXPECT_GT(FileSize(path_), log_.size());
  ASSERT_EQ(fclose(stream), 0);
  EXPECT_TRUE(ReadUnseen(path_) == log_.bytes());
}

TEST_F(BornPaddedTest, ChildMayWriteItsFirstRecord) {
  Switch();
  ASSERT_EQ(WaitFor(Fork([&] { Commit(); })), 0);
  log_.Add(20000);
  Commit();
  ExpectClosesAsStock();
}

}  // namespace
}  // namespace prewal::test
