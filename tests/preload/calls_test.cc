// The C library as a program sees it under the preload, with mode=zeros.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/close_range.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <thread>

#include "env/core/os/io.h"
#include "tests/preload/fixture.h"
#include "tests/support/process.h"
#include "tests/support/system_calls.h"

extern "C" int __open_2(const char* path, int flags);
extern "C" int __xstat(int version, const char* path, struct stat* status)
    __attribute__((weak));
extern "C" int __fxstat(int version, int fd, struct stat* status)
    __attribute__((weak));

namespace prewal::test {
namespace {

TEST_F(CallsTest, StartsNoThreadBeforeAWalNeedsOne) {
  EXPECT_EQ(WaitFor(Fork([&] {
              Create();
              EXPECT_EQ(CountPrewalThreads(), 0);
              Commit();
              EXPECT_GT(CountPrewalThreads(), 0);
            })),
            0);
}

TEST_F(CallsTest, SizesAreLogicalAndTheClosedFileIsStock) {
  Create(O_WRONLY);
  ASSERT_EQ(fallocate(fd_, FALLOC_FL_KEEP_SIZE, 0, 1 << 20), 0);
  for (int i = 0; i < 500; ++i) Commit();
  struct stat status[3] = {};
  ASSERT_EQ(fstat(fd_, &status[0]), 0);
  ASSERT_EQ(__fxstat(1, fd_, &status[1]), 0);
  ASSERT_EQ(__xstat(1, path_.c_str(), &status[2]), 0);
  for (const struct stat& one : status) {
    EXPECT_EQ(static_cast<uint64_t>(one.st_size), log_.size());
  }
  EXPECT_EQ(StatSize(), log_.size());
  EXPECT_TRUE(IsPadded());
  ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
  EXPECT_TRUE(ReadFile(path_) == log_.bytes());
}

TEST_F(CallsTest, AnyOtherUseSealsAndWritingGoesOn) {
  char byte = 0;
  iovec nothing = {&byte, 0};
  const std::string other = dir_ / "other";
  const std::function<bool()> uses[] = {
      [&] { return close(dup(fd_)) == 0; },
      [&] { return close(dup2(fd_, 900)) == 0; },
      [&] { return close(fcntl(fd_, F_DUPFD_CLOEXEC, 0)) == 0; },
      [&] { return fcntl(fd_, F_SETFD, 0) == 0; },
      [&] { return lseek(fd_, 0, SEEK_CUR) == 307; },
      [&] { return pwrite(fd_, "x", 1, 306) == 1; },
      [&] { return writev(fd_, &nothing, 1) == 0; },
      [&] { return read(fd_, &byte, 1) == 0; },
      [&] { return pread(fd_, &byte, 1, 307) == 0; },
      [&] { return ftruncate(fd_, 307) == 0; },
      [&] { return posix_fallocate(fd_, 0, 307) == 0; },
      [&] { return fallocate(fd_, 0, 0, 307) == 0; },
      [&] { return sendfile(fd_, fd_, nullptr, 0) == 0; },
      [&] {
        return munmap(mmap(nullptr, 1, PROT_READ, MAP_SHARED, fd_, 0), 1) == 0;
      },
      [&] { return close(__open_2(path_.c_str(), O_RDWR)) == 0; },
      [&] {
        return rename(path_.c_str(), other.c_str()) == 0 &&
               rename(other.c_str(), path_.c_str()) == 0;
      },
      [&] { return link(path_.c_str(), other.c_str()) == 0; },
  };
  for (const auto& use : uses) {
    SCOPED_TRACE(&use - uses);
    Create();
    Commit();
    ASSERT_TRUE(IsPadded());
    EXPECT_TRUE(use());
    EXPECT_FALSE(IsPadded());
    Commit();
    EXPECT_EQ(ReadFile(path_), log_.bytes());
  }
}

TEST_F(CallsTest, CloseOnExecStaysAsTheHostSetIt) {
  for (const int flag : {FD_CLOEXEC, 0}) {
    for (const bool is_set_at_open : {false, true}) {
      RunAlone([&] {
        std::filesystem::remove(path_);
        Create(O_WRONLY | (is_set_at_open && flag != 0 ? O_CLOEXEC : 0));
        Commit();
        if (!is_set_at_open && flag != 0)
          ASSERT_EQ(fcntl(fd_, F_SETFD, flag), 0);
        SkipAndMove();
        EXPECT_EQ(fcntl(fd_, F_GETFD), flag);
        ASSERT_EQ(lseek(fd_, 0, SEEK_CUR), log_.size());  // Hands it back.
        EXPECT_EQ(fcntl(fd_, F_GETFD), flag);
      });
    }
  }
}

TEST_F(CallsTest, ClosingInAnyWaySealsAndFreesTheNumber) {
  const std::function<void()> closes[] = {
      [&] { close_range(fd_, fd_, 0); },
      [&] { close(dup2(STDERR_FILENO, fd_)); },
      [&] { static_cast<void>(fclose(fdopen(fd_, "w"))); },
  };
  for (const auto& close_it : closes) {
    Create();
    Commit();
    close_it();
    EXPECT_EQ(FileSize(path_), log_.size());
    EXPECT_EQ(write(std::exchange(fd_, -1), "x", 1), -1);
    EXPECT_EQ(errno, EBADF);
  }
}

TEST_F(CallsTest, DescriptorThatSurvivesAClosingCallGoesOnAtTheEnd) {
  const std::function<void()> attempts[] = {
      [&] { EXPECT_EQ(close_range(fd_, fd_, 1 << 20), -1); },
      [&] { EXPECT_EQ(dup3(STDERR_FILENO, fd_, -1), -1); },
      [&] { std::thread(close_range, fd_, fd_, CLOSE_RANGE_UNSHARE).join(); },
  };
  for (const auto& attempt : attempts) {
    Create();
    Commit();
    attempt();
    Commit();
    EXPECT_TRUE(ReadFile(path_) == log_.bytes()) << &attempt - attempts;
  }
}

TEST_F(CallsTest, LeavesOtherFilesAlone) {
  Create(O_WRONLY | O_APPEND);
  Commit();
  EXPECT_FALSE(IsPadded());

  Create();
  const std::string text = log_.Add(1).replace(0, 4, "text");
  ASSERT_EQ(write(fd_, text.data(), text.size()), 8);
  Commit();
  EXPECT_FALSE(IsPadded());

  // Another program's preallocated log.
  const std::string foreign = Padded(std::string(7, '\0') + "data");
  Plant(foreign);
  EXPECT_TRUE(ReadFile(path_) == foreign);
}

TEST_F(CallsTest, CandidateThatWasClosedUnseenIsNotMistaken) {
  Create();
  syscall(SYS_close, fd_);
  const std::string other = dir_ / "other";
  ASSERT_EQ(open(other.c_str(), O_WRONLY | O_CREAT, 0644), fd_);
  Commit();
  EXPECT_EQ(FileSize(other), log_.size());
}

TEST_F(CallsTest, KeepsErrno) {
  Create();
  errno = EDOM;
  Commit();
  EXPECT_EQ(StatSize(), log_.size());
  ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
  EXPECT_EQ(errno, EDOM);
  EXPECT_EQ(open((dir_ / "no/1.log").c_str(), O_WRONLY | O_CREAT, 0644), -1);
  EXPECT_EQ(errno, ENOENT);
}

TEST_F(CallsTest, ChildrenDoNotDisturbTheWal) {
  Create();
  Commit();
  // NOLINTNEXTLINE: as Python and Java start programs.
  const pid_t spawned = vfork();
  if (spawned == 0) {
    close(fd_);
    _exit(0);
  }
  EXPECT_EQ(WaitFor(spawned), 0);
  EXPECT_TRUE(IsPadded());
  EXPECT_EQ(WaitFor(Fork([&] { EXPECT_EQ(close(fd_), 0); })), 0);
  Commit();
  EXPECT_TRUE(IsPadded());
  EXPECT_EQ(ReadFile(path_), log_.bytes());
}

TEST_F(CallsTest, ChildThatReusesTheNumberWritesToItsOwnFile) {
  Create();
  Commit();
  const std::string other = dir_ / "other";
  const core::ScopedFd output(open(other.c_str(), O_WRONLY | O_CREAT, 0644));
  // NOLINTNEXTLINE: as Python and Java start programs.
  const pid_t spawned = vfork();
  if (spawned == 0) {
    dup2(output.get(), fd_);
    _exit(write(fd_, "a", 1) == 1 ? 0 : 1);
  }
  EXPECT_EQ(WaitFor(spawned), 0);
  EXPECT_EQ(WaitFor(Fork([&] {
              syscall(SYS_dup3, output.get(), fd_, 0);
              EXPECT_EQ(write(fd_, "b", 1), 1);
            })),
            0);
  EXPECT_EQ(WaitFor(Fork([&] {
              ASSERT_EQ(renameat(AT_FDCWD, path_.c_str(), AT_FDCWD,
                                 (dir_ / "moved").c_str()),
                        0);
              EXPECT_EQ(dup2(output.get(), fd_), fd_);
            })),
            0);
  Commit();
  ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
  EXPECT_EQ(ReadFile(other), "ab");
  EXPECT_EQ(ReadFile(dir_ / "moved"), log_.bytes());
}

TEST_F(CallsTest, WriteOfAChildThatRanNoForkHandlerIsKept) {
  Create();
  Commit();
  const std::string record = log_.Add(100);
  const auto child =
      static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  if (child == 0) _exit(write(fd_, record.data(), 107) == 107 ? 0 : 1);
  EXPECT_EQ(WaitFor(child), 0);
  Commit();
  // Had the child entered the core, its write would not have sealed the WAL.
  EXPECT_FALSE(IsPadded());
  EXPECT_TRUE(CloseAndRead() == log_.bytes());
}

// It runs without the checks of invariants, which make calls of their own.
TEST_F(CallsTest, CommitMakesSevenSystemCalls) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer makes calls of its own";
#endif
  WriteFile(dir_ / "LOCK", "");
  EXPECT_EQ(UsualSystemCalls([&] {
              Create();
              Commit();
              return [&] { Commit(); };
            }),
            7);
}

TEST_F(CallsTest, DescriptorThatAChildSharesIsNotAdopted) {
  Create();
  const std::string first = log_.Add(300);
  EXPECT_EQ(
      WaitFor(Fork([&] { EXPECT_EQ(write(fd_, first.data(), 307), 307); })), 0);
  Commit();
  EXPECT_EQ(ReadFile(path_), log_.bytes());
}

TEST_F(CallsTest, SuccessorThatIsNotAdoptedStillSealsTheOlderWal) {
  const std::string next = dir_ / "000006.log";
  Create();
  Commit();
  WriteFile(dir_ / "000001.log", "old");
  ASSERT_TRUE(IsPadded());
  ASSERT_EQ(rename((dir_ / "000001.log").c_str(), next.c_str()), 0);
  EXPECT_FALSE(IsPadded());

  Create();
  Commit();
  ASSERT_TRUE(IsPadded());
  const core::ScopedFd file(
      open(next.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644));
  ASSERT_EQ(write(file.get(), "head", 4), 4);
  EXPECT_FALSE(IsPadded());
}

TEST_F(CallsTest, HostKeepsItsLockOnAFileOfItsOwn) {
  Plant(Padded("segment"));
  fd_ = openat(AT_FDCWD, path_.c_str(), O_RDWR);
  ASSERT_EQ(lockf(fd_, F_LOCK, 0), 0);
  EXPECT_EQ(StatSize(), FileSize(path_));
  EXPECT_EQ(WaitFor(Fork([&] { EXPECT_EQ(lockf(fd_, F_TEST, 0), -1); })), 0);
}

TEST_F(CallsTest, OwedSyncErrorIsNotLostToADuplicate) {
  EXPECT_EQ(WaitFor(Fork([&] {
              Create();
              Commit();
              // The trim's first sync fails; it takes fdatasync, the host
              // fsync.
              ForbidSystemCall(SYS_fdatasync, 0);
              EXPECT_EQ(write(fd_, log_.Add(9).data(), 16), 16);
              EXPECT_EQ(dup(fd_), -1);
              EXPECT_EQ(fsync(fd_), -1);
            })),
            0);
}

// As RocksDB closes a WAL, in a worker that destroys its copy of the database.
TEST_F(CallsTest, ChildThatTruncatesToTheSizeThatItKnowsCutsNoRecord) {
  Create();
  Commit();
  Skip();
  EXPECT_EQ(WaitFor(Fork([&] { EXPECT_EQ(ftruncate(fd_, 2 * 307), 0); })), 0);
  Commit();
  EXPECT_TRUE(CloseAndRead() == log_.bytes());
}

// Runs with guard_readers=false.
using UnguardedTest = CallsTest;

TEST_F(UnguardedTest, ReaderInThisProcessNeverSeesPadding) {
  Create();
  Commit();
  ASSERT_TRUE(IsPadded());
  EXPECT_EQ(ReadFile(path_), log_.bytes());
  const core::ScopedFd reader(open(path_.c_str(), O_RDONLY));
  Commit();
  EXPECT_EQ(lseek(reader.get(), 0, SEEK_END), 2 * 307);
  EXPECT_TRUE(IsPadded());

  Create();
  const core::ScopedFd early_reader(open(path_.c_str(), O_RDONLY));
  Commit();
  EXPECT_FALSE(IsPadded());
}

TEST_F(CallsTest, ForkedChildMayGoOnWriting) {
  Create();
  Commit();
  EXPECT_EQ(WaitFor(Fork([&] {
              Commit();
              EXPECT_EQ(lseek(fd_, 0, SEEK_CUR), 2 * 307);
              Commit();
              EXPECT_EQ(ReadFile(path_), log_.bytes());
            })),
            0);
}

// To sync the file that the child still has would make nothing durable.
TEST_F(CallsTest, ChildsSyncCoversAWalThatHasChangedItsFileSinceTheFork) {
  Create();
  int go[2];
  ASSERT_EQ(pipe(go), 0);
  const pid_t child = Fork([&] {
    char byte = 0;
    ASSERT_EQ(read(go[0], &byte, 1), 1);
    EXPECT_EQ(fdatasync(fd_), 0);
    ForbidSystemCall(SYS_syncfs, 0);
    EXPECT_EQ(fdatasync(fd_), -1);
  });
  Commit();
  SkipAndMove();
  EXPECT_TRUE(Eventually(
      [&] { return access((path_ + ".prewal-tmp").c_str(), F_OK) != 0; }));
  ASSERT_EQ(write(go[1], "g", 1), 1);
  EXPECT_EQ(WaitFor(child), 0);
  for (const int fd : go) close(fd);
}

}  // namespace
}  // namespace prewal::test
