// Readers of a live WAL in its writer's process.

#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include <atomic>
#include <thread>

#include "env/core/os/io.h"
#include "tests/preload/fixture.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

std::string ReadOn(FILE* stream) {
  std::string bytes(1 << 20, '?');
  clearerr(stream);
  bytes.resize(fread_unlocked(bytes.data(), 1, bytes.size(), stream));
  return bytes;
}

TEST_F(CallsTest, FeedFollowsTheLogOverItsRenameAndLeavesTheTailAlone) {
  Create(O_WRONLY);
  Commit();
  FILE* feed = fdopen(open(path_.c_str(), O_RDONLY | O_CLOEXEC), "r");
  ASSERT_NE(feed, nullptr);
  std::string seen;
  for (int i = 0; i < 300; ++i) {
    Commit();
    seen += ReadOn(feed);
    ASSERT_EQ(seen.size(), log_.size());
    ASSERT_TRUE(HasTail());
  }
  Commit();
  ASSERT_EQ(rename(path_.c_str(), (dir_ / "archived").c_str()), 0);
  Commit();
  ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
  ASSERT_EQ(unlink((dir_ / "archived").c_str()), 0);
  EXPECT_TRUE(seen + ReadOn(feed) == log_.bytes());
  ASSERT_EQ(fseek(feed, 307, SEEK_SET), 0);
  EXPECT_TRUE(ReadOn(feed) == log_.bytes().substr(307));
  EXPECT_EQ(fclose(feed), 0);
}

TEST_F(CallsTest, ReadersCallsSeeAStockFileAndLeaveTheTailAlone) {
  Create(O_WRONLY);
  Commit();
  const core::ScopedFd reader(open(path_.c_str(), O_RDONLY | O_NONBLOCK));
  char bytes[1000];
  struct stat status {};
  EXPECT_EQ(posix_fadvise(reader.get(), 0, 0, POSIX_FADV_SEQUENTIAL), 0);
  EXPECT_EQ(fstat(reader.get(), &status), 0);
  EXPECT_EQ(status.st_size, 307);
  EXPECT_EQ(fstatat(reader.get(), "", &status, AT_EMPTY_PATH), 0);
  EXPECT_EQ(status.st_size, 307);
  struct statx extended {};
  EXPECT_EQ(statx(reader.get(), "", AT_EMPTY_PATH, STATX_SIZE, &extended), 0);
  EXPECT_EQ(extended.stx_size, 307U);
  EXPECT_EQ(pread(reader.get(), bytes, sizeof bytes, 300), 7);
  EXPECT_EQ(lseek(reader.get(), -107, SEEK_END), 200);
  EXPECT_EQ(read(reader.get(), bytes, sizeof bytes), 107);
  EXPECT_EQ(read(reader.get(), bytes, sizeof bytes), 0);
  EXPECT_EQ(ReadFile(path_), log_.bytes());
  // What we cannot see fails, and reads no padding.
  EXPECT_EQ(syscall(SYS_read, reader.get(), bytes, sizeof bytes), -1);
  EXPECT_TRUE(HasTail());
}

TEST_F(CallsTest, ReadersOtherCallsGetTheRealFileWhereTheyStood) {
  for (const bool is_in_child : {false, true}) {
    Create(O_WRONLY);
    Commit();
    const core::ScopedFd reader(open(path_.c_str(), O_RDONLY));
    ASSERT_EQ(lseek(reader.get(), 100, SEEK_SET), 100);
    const auto copy_the_rest = [&] {
      const core::ScopedFd copy(
          open((dir_ / "copy").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644));
      EXPECT_EQ(sendfile(copy.get(), reader.get(), nullptr, 1 << 20), 207);
    };
    if (is_in_child) {
      EXPECT_EQ(WaitFor(Fork(copy_the_rest)), 0);
    } else {
      copy_the_rest();
    }
    EXPECT_EQ(ReadFile(dir_ / "copy"), log_.bytes().substr(100));
  }
}

TEST_F(CallsTest, ReaderGoesOnWhenNoDescriptorIsLeft) {
  EXPECT_EQ(WaitFor(Fork([&] {
              Create();
              Commit();
              const int reader = open(path_.c_str(), O_RDONLY);
              ASSERT_EQ(close(fd_), 0);
              const rlimit none = {0, 0};
              ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
              char bytes[1000];
              EXPECT_EQ(read(reader, bytes, sizeof bytes), 307);
            })),
            0);
}

TEST_F(CallsTest, ReaderThatIsPassedToAProgramBecomesReal) {
  Create();
  Commit();
  const core::ScopedFd reader(open(path_.c_str(), O_RDONLY));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  EXPECT_EQ(posix_spawn_file_actions_adddup2(&actions, reader.get(), 0), 0);
  posix_spawn_file_actions_destroy(&actions);
  char bytes[1000];
  EXPECT_EQ(syscall(SYS_read, reader.get(), bytes, sizeof bytes), 307);
}

TEST_F(CallsTest, ReadersStreamCanBeReopened) {
  Create();
  Commit();
  WriteFile(dir_ / "other", "other");
  FILE* stream = fopen(path_.c_str(), "r");
  ASSERT_NE(fgetc(stream), EOF);
  ASSERT_EQ(freopen((dir_ / "other").c_str(), "r", stream), stream);
  EXPECT_EQ(ReadOn(stream), "other");
  EXPECT_EQ(fclose(stream), 0);
}

TEST_F(CallsTest, FileThatTakesAReadersNumberUnseenIsReadItself) {
  Create();
  Commit();
  WriteFile(dir_ / "other", "other");
  const core::ScopedFd other(open((dir_ / "other").c_str(), O_RDONLY));
  const core::ScopedFd reader(open(path_.c_str(), O_RDONLY));
  ASSERT_GE(syscall(SYS_dup3, other.get(), reader.get(), 0), 0);
  char bytes[100];
  EXPECT_EQ(read(reader.get(), bytes, sizeof bytes), 5);
}

TEST_F(CallsTest, ReaderBesideAWriterThatClosesGetsEveryByte) {
  for (int run = 0; run < 10; ++run) {
    Create(O_WRONLY);
    Commit();
    FILE* feed = fopen(path_.c_str(), "re");
    std::atomic<bool> is_closed{false};
    std::string seen;
    std::thread follower([&] {
      while (!is_closed) seen += ReadOn(feed);
    });
    for (int i = 0; i < 50; ++i) Commit();
    EXPECT_EQ(close(std::exchange(fd_, -1)), 0);
    is_closed = true;
    follower.join();
    EXPECT_TRUE(seen + ReadOn(feed) == log_.bytes());
    EXPECT_EQ(fclose(feed), 0);
  }
}

}  // namespace
}  // namespace prewal::test
