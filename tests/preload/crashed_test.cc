// The C library's calls on a WAL that a crash left padded.

#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>

#include "env/core/os/io.h"
#include "tests/preload/fixture.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

using core::ScopedFd;

class CrashedTest : public CallsTest {
 protected:
  CrashedTest() {
    for (const char* name : {"CURRENT", "LOCK"}) WriteFile(dir_ / name, "");
    Plant(torn_);
  }

  ScopedFd LockDatabase() const {
    ScopedFd lock(open((dir_ / "LOCK").c_str(), O_RDWR));
    EXPECT_EQ(lockf(lock.get(), F_TLOCK, 0), 0);
    return lock;
  }

  // Cuts the WAL as its engine would, and returns the record that follows.
  std::string AppendInAnotherProcess() {
    std::string record = log_.Add(50);
    EXPECT_EQ(WaitFor(Fork([&] {
                const ScopedFd lock = LockDatabase();
                const int writer = open(path_.c_str(), O_WRONLY | O_APPEND);
                EXPECT_EQ(write(writer, record.data(), 57), 57);
              })),
              0);
    return record;
  }

  bool IsUnchanged() const { return ReadUnseen(path_) == torn_; }

  const std::string whole_ = log_.Add(100);
  const std::string torn_ = Padded(whole_ + "torn");
  const std::string next_ = dir_ / "000006.log";
};

TEST_F(CrashedTest, EverySizeIsWhatCanBeReadAndNoLookChangesTheFile) {
  const ScopedFd lock = LockDatabase();
  struct stat real {};
  struct stat status[3] = {};
  struct statx extended[2] = {};
  ASSERT_EQ(fstatat(AT_FDCWD, path_.c_str(), &real, 0), 0);
  ASSERT_EQ(stat(path_.c_str(), &status[0]), 0);
  ASSERT_EQ(lstat(path_.c_str(), &status[1]), 0);
  ASSERT_EQ(statx(AT_FDCWD, path_.c_str(), 0, STATX_SIZE, &extended[0]), 0);
  fd_ = open(path_.c_str(), O_RDONLY);
  ASSERT_EQ(fstat(fd_, &status[2]), 0);
  ASSERT_EQ(statx(fd_, "", AT_EMPTY_PATH, STATX_SIZE, &extended[1]), 0);
  for (const struct stat& one : status) {
    EXPECT_EQ(core::IdOf(one), core::IdOf(real));
    EXPECT_EQ(one.st_size, whole_.size());
  }
  for (const struct statx& one : extended) {
    EXPECT_EQ(one.stx_size, whole_.size());
  }
  EXPECT_EQ(lseek(fd_, -7, SEEK_END), 100);
  EXPECT_EQ(lseek(fd_, 0, SEEK_HOLE), 107);
  EXPECT_EQ(lseek(fd_, 107, SEEK_DATA), -1);
  EXPECT_EQ(ReadFile(path_), whole_);
  EXPECT_TRUE(IsUnchanged());
}

TEST_F(CrashedTest, EveryWayToReadStopsBeforeTheTear) {
  char bytes[1000];
  const iovec part = {bytes, sizeof bytes};
  const ScopedFd copy(open((dir_ / "copy").c_str(), O_WRONLY | O_CREAT, 0644));
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const ScopedFd drain(ends[0]);
  const ScopedFd tube(ends[1]);
  const std::function<ssize_t(int)> reads[] = {
      [&](int fd) { return read(fd, bytes, sizeof bytes); },
      [&](int fd) { return readv(fd, &part, 1); },
      [&](int fd) { return preadv2(fd, &part, 1, -1, 0); },
      [&](int fd) { return sendfile(copy.get(), fd, nullptr, 1000); },
      [&](int fd) { return splice(fd, nullptr, tube.get(), nullptr, 1000, 0); },
      [&](int fd) {
        return copy_file_range(fd, nullptr, copy.get(), nullptr, 1000, 0);
      },
  };
  for (const auto& read_on : reads) {
    SCOPED_TRACE(&read_on - reads);
    const ScopedFd reader(open(path_.c_str(), O_RDONLY));
    EXPECT_EQ(read_on(reader.get()), 107);
    EXPECT_EQ(read_on(reader.get()), 0);
    EXPECT_EQ(lseek(reader.get(), 0, SEEK_CUR), 107);
  }
  fd_ = open(path_.c_str(), O_RDONLY);
  off_t at = 100;
  EXPECT_EQ(pread(fd_, bytes, sizeof bytes, at), 7);
  EXPECT_EQ(preadv(fd_, &part, 1, at), 7);
  EXPECT_EQ(sendfile(copy.get(), fd_, &at, 1000), 7);
  FILE* stream = fopen(path_.c_str(), "r");
  EXPECT_EQ(fread(bytes, 1, sizeof bytes, stream), 107U);
  EXPECT_EQ(fclose(stream), 0);
  EXPECT_TRUE(IsUnchanged());
}

TEST_F(CrashedTest, StreamEndsThereAndGoesOnWithWhatALaterWriterAppends) {
  char bytes[1000];
  FILE* stream = fopen(path_.c_str(), "r");
  ASSERT_EQ(fseek(stream, -7, SEEK_END), 0);
  EXPECT_EQ(ftell(stream), 100);
  EXPECT_EQ(fread_unlocked(bytes, 1, 4, stream), 4U);
  EXPECT_EQ(feof(stream), 0);
  EXPECT_EQ(fread_unlocked(bytes, 1, sizeof bytes, stream), 3U);
  EXPECT_NE(feof(stream), 0);
  EXPECT_EQ(ferror(stream), 0);
  const std::string record = AppendInAnotherProcess();
  clearerr(stream);
  ASSERT_EQ(fread(bytes, 1, sizeof bytes, stream), record.size());
  EXPECT_EQ(std::string(bytes, record.size()), record);
  EXPECT_EQ(fclose(stream), 0);
}

TEST_F(CrashedTest, ReopenedStreamKeepsCloseOnExec) {
  FILE* stream = fopen(path_.c_str(), "re");
  ASSERT_EQ(freopen((dir_ / "CURRENT").c_str(), "re", stream), stream);
  EXPECT_EQ(fcntl(fileno(stream), F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(fclose(stream), 0);
}

TEST_F(CrashedTest, DirectReadStopsThereToo) {
  fd_ = openat(AT_FDCWD, path_.c_str(), O_RDONLY | O_DIRECT);
  if (fd_ < 0) GTEST_SKIP() << "needs O_DIRECT";
  const ScopedFd reader(open(path_.c_str(), O_RDONLY | O_DIRECT));
  alignas(4096) char bytes[4096];
  EXPECT_EQ(read(reader.get(), bytes, sizeof bytes), 107);
  EXPECT_NE(fcntl(reader.get(), F_GETFL) & O_DIRECT, 0);
}

TEST_F(CrashedTest, ReaderGoesOnWithWhatALaterWriterAppends) {
  char bytes[1000];
  fd_ = open(path_.c_str(), O_RDONLY);
  ASSERT_EQ(read(fd_, bytes, sizeof bytes), 107);
  const std::string record = AppendInAnotherProcess();
  ASSERT_EQ(read(fd_, bytes, sizeof bytes), 57);
  EXPECT_EQ(std::string(bytes, 57), record);
  EXPECT_EQ(ReadFile(path_ + ".cut-107"), "torn");
}

TEST_F(CrashedTest, FileThatTakesAReadersNumberUnseenIsReadWhole) {
  WriteFile(dir_ / "other", torn_);
  fd_ = open(path_.c_str(), O_RDONLY);
  syscall(SYS_close, fd_);
  ASSERT_EQ(open((dir_ / "other").c_str(), O_RDONLY), fd_);
  char bytes[1000];
  EXPECT_EQ(read(fd_, bytes, sizeof bytes), 1000);
}

TEST_F(CrashedTest, ProgramWithoutTheLockCutsNothing) {
  EXPECT_EQ(StatSize(), whole_.size());
  EXPECT_EQ(open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT, 0644), -1);
  EXPECT_EQ(errno, EBUSY);
  EXPECT_EQ(close(open(path_.c_str(), O_RDWR)), 0);
  EXPECT_EQ(close(open(next_.c_str(), O_WRONLY | O_CREAT, 0644)), 0);
  EXPECT_TRUE(IsUnchanged());
}

TEST_F(CrashedTest, NoWalBeginsUntilTheTearIsCut) {
  const std::string older = dir_ / "000004.log";
  PlantAt(older, Padded(whole_));
  const ScopedFd lock = LockDatabase();
  EXPECT_EQ(StatSize(), whole_.size());
  // The cut bytes cannot be saved.
  std::filesystem::create_directory(path_ + ".saving");
  EXPECT_EQ(open(next_.c_str(), O_WRONLY | O_CREAT, 0644), -1);
  std::filesystem::remove(path_ + ".saving");
  fd_ = open(next_.c_str(), O_WRONLY | O_CREAT, 0644);
  EXPECT_GE(fd_, 0);
  EXPECT_EQ(FileSize(path_), whole_.size());
  EXPECT_EQ(FileSize(older), whole_.size());
}

// As libprewal.so has its live WAL, beside the preload.
TEST_F(CrashedTest, WalThatThisProcessWritesUnseenIsNotCut) {
  const ScopedFd lock = LockDatabase();
  PlantAt(dir_ / "000004.log", Padded(whole_));
  EXPECT_EQ(ReadFile(dir_ / "000004.log"), whole_);
  Plant(Padded(whole_));
  fd_ = openat(AT_FDCWD, path_.c_str(), O_RDWR);
  EXPECT_EQ(close(open(next_.c_str(), O_WRONLY | O_CREAT, 0644)), 0);
  EXPECT_TRUE(IsPadded());
}

TEST_F(CrashedTest, LogThatEndsInDamageIsNotAppendedTo) {
  const std::string record = LogBuilder().Add(505);
  Plant(Padded(record + std::string(512, '\0') + record));
  const ScopedFd lock = LockDatabase();
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_EQ(open(path_.c_str(), O_WRONLY | O_APPEND), -1);
    EXPECT_EQ(errno, EBADMSG);
  }
}

TEST_F(CrashedTest, WalOfALockedDatabaseIsShownAsItIsAndNoStatOpensIt) {
  const pid_t owner = Fork([&] {
    const ScopedFd lock = LockDatabase();
    EXPECT_EQ(raise(SIGSTOP), 0);
  });
  ASSERT_EQ(waitpid(owner, nullptr, WUNTRACED), owner);
  const ScopedFd opens(inotify_init());
  EXPECT_GE(inotify_add_watch(opens.get(), path_.c_str(), IN_OPEN), 0);
  EXPECT_EQ(StatSize(), torn_.size());
  int event_bytes = -1;
  EXPECT_EQ(ioctl(opens.get(), FIONREAD, &event_bytes), 0);
  EXPECT_EQ(event_bytes, 0);
  EXPECT_TRUE(ReadFile(path_) == torn_);
  kill(owner, SIGKILL);
  WaitFor(owner);
  EXPECT_EQ(StatSize(), whole_.size());
}

}  // namespace
}  // namespace prewal::test
