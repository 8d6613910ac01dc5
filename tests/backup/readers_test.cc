// When the guard takes a reader to be done, on a clock of the test's own.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "env/core/os/io.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tools/guard_readers.h"

namespace prewal::test {
namespace {

class GuardReadersTest : public testing::Test {
 protected:
  // How long the pause lasts after `pid` has opened `name`, to the next 50 ms.
  int MillisPaused(pid_t pid, const std::string& name) const {
    tools::Readers readers;
    const tools::GuardTime start;
    readers.NoteOpen(pid, core::Resolved(dir_.path()), name, start);
    int millis = 0;
    while (readers.AnyLeft(start + std::chrono::milliseconds(millis))) {
      millis += 50;
    }
    return millis;
  }

  ScratchDir dir_;
};

TEST_F(GuardReadersTest, AListingCostsATwentiethOfFifteenSeconds) {
  core::ScopedFd tailed;
  ASSERT_EQ(tailed.Open(dir_ / "LOG", O_CREAT, 0600), 0);
  EXPECT_EQ(MillisPaused(getpid(), ""), 750);
  EXPECT_EQ(MillisPaused(getpid(), "CURRENT"), 750);
  core::ScopedFd kept;
  ASSERT_EQ(kept.Open(dir_.path(), O_RDONLY), 0);
  EXPECT_EQ(MillisPaused(getpid(), ""), 750);
}

TEST_F(GuardReadersTest, ACopierGetsLongerUnlessItHasEnded) {
  EXPECT_EQ(MillisPaused(getpid(), "000009.sst"), 5000);
  const pid_t child = Fork([] {});
  WaitFor(child);
  EXPECT_EQ(MillisPaused(child, "000009.sst"), 750);
}

TEST_F(GuardReadersTest, AnOpenFileHoldsThePauseButNotForEver) {
  core::ScopedFd directory;
  ASSERT_EQ(directory.Open(dir_.path(), O_RDONLY), 0);
  EXPECT_EQ(MillisPaused(getpid(), "CURRENT") / 1000, 60);
  core::ScopedFd table;
  ASSERT_EQ(table.Open(dir_ / "000009.sst", O_CREAT, 0600), 0);
  EXPECT_EQ(MillisPaused(getpid(), "") / 60000, 10);
}

}  // namespace
}  // namespace prewal::test
