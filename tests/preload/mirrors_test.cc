// Readers of a live WAL in its writer's process, who get its mirror.

#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <atomic>
#include <thread>
#include <tuple>
#include <vector>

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

TEST_F(CallsTest, FeedFollowsTheLogOverItsRenameAndLeavesThePaddingAlone) {
  Create(O_WRONLY);
  Commit();
  FILE* feed = fdopen(open(path_.c_str(), O_RDONLY | O_CLOEXEC), "r");
  ASSERT_NE(feed, nullptr);
  std::string seen;
  for (int i = 0; i < 300; ++i) {
    Commit();
    seen += ReadOn(feed);
    ASSERT_EQ(seen.size(), log_.size());
    ASSERT_TRUE(IsPadded());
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

TEST_F(CallsTest, ReadersCallsSeeAStockFileAndLeaveThePaddingAlone) {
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
  EXPECT_EQ(syscall(SYS_pread64, reader.get(), bytes, sizeof bytes, 0), 307);
  EXPECT_TRUE(IsPadded());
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
    std::atomic<size_t> seen_bytes{0};
    std::string seen;
    std::thread follower([&] {
      for (; !is_closed; seen_bytes = seen.size()) seen += ReadOn(feed);
    });
    EXPECT_TRUE(Eventually([&] { return seen_bytes > 0; }));
    for (int i = 0; i < 50; ++i) Commit();
    EXPECT_EQ(close(std::exchange(fd_, -1)), 0);
    is_closed = true;
    follower.join();
    EXPECT_TRUE(seen + ReadOn(feed) == log_.bytes());
    EXPECT_EQ(fclose(feed), 0);
  }
}

// Whatever a reader does, the WAL must stay padded and must not move.
class MirrorTest : public CallsTest {
 protected:
  void SetUp() override {
    CallsTest::SetUp();
    WriteFile(dir_ / "LOCK", "");
    Create(O_WRONLY | O_CLOEXEC);
    Commit();
    inode_ = InodeOf(path_);
  }

  void TearDown() override {
    // A WAL that had noticed a reader would now skip, and move as it closes.
    Commit();
    EXPECT_TRUE(HasPaddedSize(path_));
    EXPECT_TRUE(CloseAndRead() == log_.bytes());
    EXPECT_EQ(InodeOf(path_), inode_);
  }

  // The log goes on after the open.
  core::ScopedFd OpenReader() {
    core::ScopedFd reader(open(path_.c_str(), O_RDONLY));
    Commit();
    return reader;
  }

  core::ScopedFd CreateCopy() const {
    return core::ScopedFd(
        open(copy_path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644));
  }

  static std::vector<core::ScopedFd> AndDuplicates(core::ScopedFd file) {
    std::vector<core::ScopedFd> all;
    all.emplace_back(dup(file.get()));
    all.emplace_back(dup2(file.get(), 900));
    all.emplace_back(dup3(file.get(), 901, O_CLOEXEC));
    all.emplace_back(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
    all.push_back(std::move(file));
    return all;
  }

  const std::string copy_path_ = dir_ / "copy";
  uint64_t inode_ = 0;
};

TEST_F(MirrorTest, KernelCopiesFromWhereTheReaderStands) {
  ssize_t (*const copies[])(int, int) = {
      [](int from, int to) { return sendfile(to, from, nullptr, 1 << 20); },
      [](int from, int to) {
        return copy_file_range(from, nullptr, to, nullptr, 1 << 20, 0);
      }};
  for (const auto copy : copies) {
    const core::ScopedFd reader = OpenReader();
    const core::ScopedFd target = CreateCopy();
    ASSERT_EQ(lseek(reader.get(), 100, SEEK_SET), 100);
    EXPECT_GT(copy(reader.get(), target.get()), 0);
    EXPECT_EQ(copy(reader.get(), target.get()), 0);
    Commit();
    EXPECT_EQ(WaitFor(Fork(
                  [&] { EXPECT_EQ(copy(reader.get(), target.get()), 307); })),
              0);
    EXPECT_TRUE(ReadFile(copy_path_) == log_.bytes().substr(100));
  }
}

TEST_F(MirrorTest, MappingShowsLaterAppends) {
  const core::ScopedFd reader = OpenReader();
  void* bytes = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, reader.get(), 0);
  ASSERT_NE(bytes, MAP_FAILED);
  Commit();
  EXPECT_TRUE(std::string(static_cast<char*>(bytes), log_.size()) ==
              log_.bytes());
  munmap(bytes, 4096);
}

TEST_F(MirrorTest, ReadersLockEachOtherOut) {
  const core::ScopedFd first = OpenReader();
  const core::ScopedFd second = OpenReader();
  EXPECT_EQ(flock(first.get(), LOCK_EX | LOCK_NB), 0);
  EXPECT_EQ(flock(second.get(), LOCK_SH | LOCK_NB), -1);
  EXPECT_EQ(flock(first.get(), LOCK_UN), 0);
  EXPECT_EQ(flock(second.get(), LOCK_SH | LOCK_NB), 0);
}

TEST_F(MirrorTest, HasTheWalsExtendedAttributes) {
  if (setxattr(path_.c_str(), "user.tier", "hot", 3, 0) != 0) {
    GTEST_SKIP() << "needs extended attributes";
  }
  const core::ScopedFd reader = OpenReader();
  char value[10] = "";
  EXPECT_EQ(fgetxattr(reader.get(), "user.tier", value, sizeof value), 3);
  EXPECT_STREQ(value, "hot");
}

TEST_F(MirrorTest, StatusIsThatOfThePath) {
  ASSERT_EQ(chmod(path_.c_str(), 0640), 0);
  const auto facts = [](const struct stat& status) {
    return std::tuple(status.st_dev, status.st_ino, status.st_nlink,
                      status.st_mode, status.st_uid, status.st_size);
  };
  for (const core::ScopedFd& reader : AndDuplicates(OpenReader())) {
    struct stat by_path {};
    struct stat by_reader {};
    struct statx extended {};
    ASSERT_EQ(stat(path_.c_str(), &by_path), 0);
    ASSERT_EQ(fstat(reader.get(), &by_reader), 0);
    ASSERT_EQ(statx(reader.get(), "", AT_EMPTY_PATH, STATX_INO, &extended), 0);
    EXPECT_EQ(facts(by_reader), facts(by_path));
    EXPECT_EQ(extended.stx_ino, inode_);
  }
}

// To sync only the mirror would succeed, and make nothing durable.
TEST_F(MirrorTest, SyncCoversTheWalsFileSystem) {
  for (const core::ScopedFd& reader : AndDuplicates(OpenReader())) {
    std::thread([&] {
      ForbidSystemCall(SYS_syncfs, 0);
      EXPECT_EQ(fsync(reader.get()), -1);
      EXPECT_EQ(fdatasync(reader.get()), -1);
    }).join();
  }
  EXPECT_EQ(fsync(OpenReader().get()), 0);
}

TEST_F(MirrorTest, ServesAsAnotherProgramsInput) {
  const core::ScopedFd reader = OpenReader();
  const core::ScopedFd target = CreateCopy();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, reader.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, target.get(), STDOUT_FILENO);
  char name[] = "cat";
  char* const arguments[] = {name, nullptr};
  pid_t child = 0;
  // With no environment, it has no preload.
  ASSERT_EQ(
      posix_spawnp(&child, name, &actions, nullptr, arguments, &arguments[1]),
      0);
  posix_spawn_file_actions_destroy(&actions);
  EXPECT_EQ(WaitFor(child), 0);
  EXPECT_TRUE(ReadFile(copy_path_) == log_.bytes());
}

TEST_F(MirrorTest, StreamFollowsTheLog) {
  FILE* stream = fopen(path_.c_str(), "r");
  ASSERT_NE(stream, nullptr);
  std::string seen = ReadOn(stream);
  Commit();
  EXPECT_TRUE(seen + ReadOn(stream) == log_.bytes());
  EXPECT_EQ(fclose(stream), 0);
}

}  // namespace
}  // namespace prewal::test
