// Calls on a WAL's descriptor that the preload does not see.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "tests/preload/fixture.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

TEST_F(CallsTest, UnseenWriteLandsAtTheEndOfTheLog) {
  for (const int commits : {1, 200}) {
    for (const bool goes_on : {false, true}) {
      Create();
      for (int i = 0; i < commits; ++i) Commit();
      ASSERT_TRUE(IsPadded());
      const std::string record = log_.Add(3000);
      ASSERT_GT(syscall(SYS_write, fd_, record.data(), record.size()), 0);
      if (goes_on) Commit();
      EXPECT_TRUE(CloseAndRead() == log_.bytes()) << commits << goes_on;
    }
  }
}

TEST_F(CallsTest, TextThatIsPrintedToTheDescriptorLandsAtTheEnd) {
  Create();
  Commit();
  ASSERT_EQ(dprintf(fd_, "%d bytes", 7), 7);
  ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
  EXPECT_EQ(ReadAsOutsider(), log_.bytes() + "7 bytes");
}

TEST_F(CallsTest, StatCountsWhatCameUnseenBeforeAnUnseenClose) {
  Create();
  const std::string record = log_.Add(100);
  // A header alone has the descriptor adopted, but gives the file no padding.
  ASSERT_EQ(write(fd_, record.data(), 7), 7);
  ASSERT_EQ(syscall(SYS_write, fd_, &record[7], 100), 100);
  ASSERT_EQ(syscall(SYS_close, std::exchange(fd_, -1)), 0);
  EXPECT_EQ(StatSize(), log_.size());
}

TEST_F(CallsTest, ThreadsThatWriteAtOnceLoseNothing) {
  Create();
  Commit();
  // Neither stops until both have written enough, so their writes overlap.
  std::atomic<int> writes[2] = {};
  const auto write_many = [&](int self) {
    for (; std::min<int>(writes[0], writes[1]) < 5000; ++writes[self]) {
      EXPECT_EQ(write(fd_, "0123456789", 10), 10);
    }
  };
  std::thread other(write_many, 1);
  write_many(0);
  other.join();
  std::string expected = log_.bytes();
  for (int i = 0; i < writes[0] + writes[1]; ++i) expected += "0123456789";
  EXPECT_TRUE(ReadAsOutsider() == expected);
}

TEST_F(CallsTest, FileThatTakesTheNumberUnseenIsLeftAlone) {
  const std::string other = dir_ / "other";
  const std::string bytes(1 << 20, 'o');
  for (const bool writes_to_it : {false, true}) {
    Create();
    Commit();
    WriteFile(other, bytes);
    const int fd = openat(AT_FDCWD, other.c_str(), O_RDWR);
    ASSERT_EQ(syscall(SYS_dup3, fd, fd_, 0), fd_);
    close(fd);
    if (writes_to_it) ASSERT_EQ(write(fd_, "o", 1), 1);
    struct stat status {};
    ASSERT_EQ(fstat(fd_, &status), 0);
    EXPECT_EQ(status.st_size, 1 << 20);
    ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
    EXPECT_TRUE(ReadFile(other) == bytes);
    // With no descriptor left, the WAL stays as a crash would leave it.
    std::string padded = log_.bytes();
    padded.resize(FileSize(path_));
    EXPECT_TRUE(IsPadded() && ReadAsOutsider() == padded);
  }
}

TEST_F(CallsTest, ParentAndChildShareTheOffset) {
  Create();
  Commit();
  const std::string record = log_.Add(100);
  EXPECT_EQ(WaitFor(Fork([&] {
              EXPECT_GT(syscall(SYS_write, fd_, record.data(), record.size()),
                        0);
            })),
            0);
  Commit();
  EXPECT_EQ(ReadAsOutsider(), log_.bytes());
}

// A shell that writes each line of its input to `fd`, and prints the outcome.
Subprocess RelayTo(int fd) {
  return Subprocess({"bash", "-c",
                     "while read -r line; do printf %s \"$line\" 2>/dev/null "
                     ">&$0; echo $?; done",
                     std::to_string(fd)});
}

TEST_F(CallsTest, InheritedDescriptorWritesAtTheEndOfTheLog) {
  Create();
  Commit();
  Subprocess heir = RelayTo(fd_);
  Commit();
  ASSERT_TRUE(IsPadded());
  heir.WriteLine("text");
  EXPECT_EQ(heir.ReadLine(), "0");
  EXPECT_TRUE(CloseAndRead() == log_.bytes() + "text");
}

TEST_F(CallsTest, InheritedDescriptorTakesNoWriteOnceTheWalHasMoved) {
  Create();
  Commit();
  Subprocess heir = RelayTo(fd_);
  SkipAndMove();
  heir.WriteLine("text");
  EXPECT_EQ(heir.ReadLine(), "1");
  EXPECT_TRUE(CloseAndRead() == log_.bytes());
}

TEST_F(CallsTest, InheritedDescriptorThatWasMeantToBeStaysTheWals) {
  Create(O_WRONLY | O_CLOEXEC);
  Commit();
  Skip();
  ASSERT_EQ(fcntl(fd_, F_SETFD, 0), 0);
  Subprocess heir = RelayTo(fd_);
  Skip();
  heir.WriteLine("text");
  EXPECT_EQ(heir.ReadLine(), "0");
  EXPECT_TRUE(CloseAndRead() == log_.bytes() + "text");
}

TEST_F(CallsTest, PaddingStaysWhileAChildHasTheDescriptor) {
  Create();
  Commit();
  const uint64_t inode = InodeOf(path_);
  const pid_t child = Fork([] { pause(); });
  Commit();
  EXPECT_TRUE(IsPadded());
  EXPECT_EQ(InodeOf(path_), inode);
  kill(child, SIGKILL);
  WaitFor(child);
}

TEST_F(CallsTest, ExitInASignalHandlerLosesNothing) {
  struct Progress {
    size_t acknowledged_bytes;
    std::atomic<bool> is_in_call;
  };
  auto* progress = static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int interrupted_calls = 0;
  LogBuilder whole;
  std::vector<std::string> records(50000);
  for (std::string& record : records) record = whole.Add(100);
  for (int run = 0; run < 20; ++run) {
    ASSERT_EQ(WaitFor(Fork([&] {
                Create();
                static const int fd = fd_;
                for (size_t i = 0, end = 0; i < records.size(); ++i) {
                  progress->is_in_call = true;
                  end += write(fd, records[i].data(), records[i].size());
                  if (i % 50 == 0 && fdatasync(fd) == 0)
                    progress->acknowledged_bytes = end;
                  progress->is_in_call = false;
                  if (i > 0) continue;
                  // As the destructor of a static database does.
                  ASSERT_EQ(atexit([] {
                              if (write(fd, "bye", 3) != 3 || close(fd) != 0)
                                _exit(1);
                            }),
                            0);
                  ASSERT_NE(signal(SIGALRM, [](int) { std::exit(7); }),
                            SIG_ERR);
                  const itimerval soon = {{}, {0, 500 + 211 * run}};
                  setitimer(ITIMER_REAL, &soon, nullptr);
                }
                pause();
              })),
              7);
    const std::string file = ReadAsOutsider();
    ASSERT_GE(file.size(), progress->acknowledged_bytes + 3);
    ASSERT_TRUE(file == whole.bytes().substr(0, file.size() - 3) + "bye");
    if (progress->is_in_call) ++interrupted_calls;
  }
  EXPECT_GT(interrupted_calls, 0);
}

}  // namespace
}  // namespace prewal::test
