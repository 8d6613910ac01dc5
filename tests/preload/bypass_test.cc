// Calls on a WAL's descriptor that the preload does not see.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <csignal>

#include "tests/preload/fixture.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

TEST_F(CallsTest, UnseenWriteLandsAtTheEndOfTheLog) {
  for (const int commits : {1, 200}) {
    for (const bool goes_on : {false, true}) {
      Create();
      for (int i = 0; i < commits; ++i) Commit();
      ASSERT_TRUE(HasTail());
      const std::string record = log_.Add(3000);
      ASSERT_GT(syscall(SYS_write, fd_, record.data(), record.size()), 0);
      if (goes_on) Commit();
      EXPECT_TRUE(ReadFile(path_) == log_.bytes()) << commits << goes_on;
    }
  }
}

TEST_F(CallsTest, TextThatIsPrintedToTheDescriptorLandsAtTheEnd) {
  Create();
  Commit();
  ASSERT_EQ(dprintf(fd_, "%d bytes", 7), 7);
  ASSERT_EQ(close(std::exchange(fd_, -1)), 0);
  EXPECT_EQ(ReadFile(path_), log_.bytes() + "7 bytes");
}

TEST_F(CallsTest, ExitInASignalHandlerLosesNothing) {
  auto* acknowledged_bytes =
      static_cast<size_t*>(mmap(nullptr, sizeof(size_t), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  LogBuilder whole;
  std::vector<std::string> records(50000);
  for (std::string& record : records) record = whole.Add(100);
  for (int run = 0; run < 20; ++run) {
    ASSERT_EQ(WaitFor(Fork([&] {
                Create();
                static const int fd = fd_;
                for (size_t i = 0, end = 0; i < records.size(); ++i) {
                  end += write(fd, records[i].data(), records[i].size());
                  if (i % 50 == 0 && fdatasync(fd) == 0)
                    *acknowledged_bytes = end;
                  if (i > 0) continue;
                  // As the destructor of a static database does.
                  ASSERT_EQ(atexit([] {
                              if (write(fd, "bye", 3) != 3) _exit(1);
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
    const std::string file = ReadFile(path_);
    ASSERT_GE(file.size(), *acknowledged_bytes + 3);
    ASSERT_TRUE(file == whole.bytes().substr(0, file.size() - 3) + "bye");
  }
}

}  // namespace
}  // namespace prewal::test
