// Engines that write their logs in other ways than RocksDB does.

#include <dlfcn.h>
#include <sys/mman.h>

#include "tests/preload/fixture.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

TEST_F(CallsTest, LogWhoseHeadersComeAloneIsPresized) {
  WriteFile(dir_ / "LOCK", "");
  Create(O_WRONLY);
  for (int i = 0; i < 3; ++i) {
    const std::string record = log_.Add(600);
    ASSERT_EQ(write(fd_, record.data(), 7), 7);
    ASSERT_EQ(write(fd_, &record[7], 600), 600);
    ASSERT_EQ(fdatasync(fd_), 0);
    EXPECT_TRUE(IsPadded());
  }
  EXPECT_TRUE(CloseAndRead() == log_.bytes());
}

TEST_F(CallsTest, ReportingAnUnservedWalKeepsDlerror) {
  for (const bool has_error : {false, true}) {
    std::filesystem::create_directory(dir_ / std::to_string(has_error));
    const std::string path = dir_ / (has_error ? "1/1.log" : "0/2.log");
    log_ = LogBuilder();
    fd_ = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (has_error) ASSERT_EQ(dlopen("/no/such/library", RTLD_NOW), nullptr);
    for (int i = 0; i < 64; ++i) Commit();
    const char* error = dlerror();
    ASSERT_EQ(error != nullptr, has_error) << error;
    if (has_error) EXPECT_PRED_FORMAT2(testing::IsSubstring, "/no/such", error);
    ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
  }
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
