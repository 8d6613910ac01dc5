// Engines that write their logs in other ways than RocksDB does.

#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>
#include <cwchar>
#include <map>

#include "tests/preload/fixture.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

TEST_F(CallsTest, LogThatIsWrittenThroughStdioIsPresized) {
  WriteFile(dir_ / "LOCK", "");
  FILE* stream = fopen(path_.c_str(), "w");
  ASSERT_NE(stream, nullptr);
  for (const size_t bytes : {100, 20000, 100, 70000}) {
    ASSERT_TRUE(CommitTo(stream, log_.Add(bytes)));
    ASSERT_TRUE(HasTail());
  }
  ASSERT_GE(fputs("unflushed", stream), 0);
  ASSERT_EQ(fclose(stream), 0);
  EXPECT_TRUE(ReadAsOutsider() == log_.bytes() + "unflushed");
}

TEST_F(CallsTest, EachOfManyStreamsKnowsItsDescriptor) {
  WriteFile(dir_ / "LOCK", "");
  std::map<std::string, FILE*> streams;
  for (int number = 1; number <= 30; ++number) {
    const std::string path = dir_ / (std::to_string(number) + ".log");
    streams[path] = fopen(path.c_str(), "w");
    if (number % 3 == 0) {
      ASSERT_EQ(fclose(streams.extract(streams.begin()).mapped()), 0);
    }
  }
  for (const auto& [path, stream] : streams) {
    EXPECT_TRUE(std::filesystem::equivalent(
        path, "/proc/self/fd/" + std::to_string(fileno(stream))));
    EXPECT_EQ(fclose(stream), 0);
  }
}

TEST_F(CallsTest, StdioReportsAFailedWriteAndFlushesAtExit) {
  WriteFile(dir_ / "LOCK", "");
  const std::string record = log_.Add(100);
  EXPECT_EQ(WaitFor(Fork([&] {
              const rlimit limit = {150, 150};
              ASSERT_NE(signal(SIGXFSZ, SIG_IGN), SIG_ERR);
              ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
              FILE* stream = fopen(path_.c_str(), "w");
              EXPECT_TRUE(CommitTo(stream, record));
              EXPECT_FALSE(CommitTo(stream, record));
            })),
            0);
  EXPECT_EQ(WaitFor(Fork([&] {
              FILE* stream = fopen(path_.c_str(), "w");
              std::exit(CommitTo(stream, record) && fputs("last", stream) >= 0
                            ? 0
                            : 1);
            })),
            0);
  EXPECT_EQ(ReadAsOutsider(), record + "last");
}

TEST_F(CallsTest, OtherProgramsLogKeepsTheCLibrarysStream) {
  FILE* stream = fopen(path_.c_str(), "w");
  EXPECT_EQ(fwprintf(stream, L"wide"), 4);
  ASSERT_EQ(fclose(stream), 0);
}

TEST_F(CallsTest, LogWhoseHeadersComeAloneIsPresized) {
  WriteFile(dir_ / "LOCK", "");
  Create(O_WRONLY);
  for (int i = 0; i < 3; ++i) {
    const std::string record = log_.Add(600);
    ASSERT_EQ(write(fd_, record.data(), 7), 7);
    ASSERT_EQ(write(fd_, &record[7], 600), 600);
    ASSERT_EQ(fdatasync(fd_), 0);
    EXPECT_TRUE(HasTail());
  }
  EXPECT_TRUE(CloseAndRead() == log_.bytes());
}

// unserved_test.cc runs each of these, and reads what it reports.
class UnservedWriter : public CallsTest {
 protected:
  void CommitOften() {
    for (int i = 0; i < 64; ++i) Commit();
  }

  void CommitWithALockElsewhere() {
    const ScratchDir database;
    const int lock = open((database / "LOCK").c_str(), O_RDWR | O_CREAT, 0600);
    Create();
    Commit();
    ASSERT_EQ(close(lock), 0);
  }
};

TEST_F(UnservedWriter, WalDir) { CommitWithALockElsewhere(); }

TEST_F(UnservedWriter, Checkpoint) {
  WriteFile(dir_ / "MANIFEST-000005", "");
  CommitWithALockElsewhere();
}

TEST_F(UnservedWriter, Appending) {
  Create(O_WRONLY | O_APPEND);
  CommitOften();
}

TEST_F(UnservedWriter, Synchronous) {
  Create(O_WRONLY | O_DSYNC);
  CommitOften();
}

TEST_F(UnservedWriter, OpenedUnseen) {
  fd_ = openat(AT_FDCWD, path_.c_str(), O_WRONLY | O_CREAT, 0644);
  CommitOften();
}

TEST_F(UnservedWriter, Mapping) {
  WriteFile(dir_ / "LOCK", "");
  Create();
  ASSERT_EQ(ftruncate(fd_, 4096), 0);
  EXPECT_EQ(munmap(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, fd_, 0), 4096),
            0);
}

TEST_F(UnservedWriter, Encrypting) {
  WriteFile(dir_ / "LOCK", "");
  Create();
  ASSERT_EQ(write(fd_, "ciphertext", 10), 10);
  CommitOften();
}

// This program has a copy of the core, and exports none of it.
TEST_F(UnservedWriter, StaticPlugin) {
  WriteFile(dir_ / "LOCK", "");
  HookedKernel::Install().StopClock();
  TestWal wal(path_, "mode=zeros");
  wal.Commit(100);
  EXPECT_EQ(wal.Stats().lease_breaks, 0U);
  ReadAsOutsider();
  wal.Commit(1);
  wal.AwaitMove();
  wal.PassTime(core::kSecondNanos);
  wal.Commit(100);
  EXPECT_EQ(wal.Stats().lease_breaks, 1U);
  EXPECT_TRUE(wal.Stats().presizing);

  // This one is created under its own name, as the preload's candidates are.
  TestWal unguarded(dir_ / "000006.log", "mode=zeros;guard_readers=false");
  unguarded.Commit(100);
  EXPECT_TRUE(unguarded.Stats().presizing);
}

TEST_F(UnservedWriter, NoDatabase) {
  Create();
  ASSERT_EQ(write(fd_, "daily text", 10), 10);
  CommitOften();
}

}  // namespace
}  // namespace prewal::test
