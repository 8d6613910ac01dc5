// A host that closes prewal's descriptors unseen, and reuses their numbers.

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "env/core/os/invariant.h"
#include "env/core/os/paths.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

class DescriptorTest : public CoreTest {
 protected:
  DescriptorTest() {
    WriteFile(other_path_, other_bytes_);
    EXPECT_EQ(other_.Open(other_path_, O_RDWR), 0);
  }

  // Has the background look at the WAL with a reason to trim it.
  static void FallQuiet(TestWal* wal) {
    for (int i = 0; i < 2; ++i) wal->PassTime(core::kIdleNanos);
  }

  const std::string other_path_ = dir_ / "other";
  const std::string other_bytes_ = std::string(core::kMiB, 'o');
  core::ScopedFd other_;
};

TEST_F(DescriptorTest, WithoutItsDescriptorTheWalStaysAsACrashLeavesIt) {
  TestWal wal(path_, "mode=zeros");
  ASSERT_EQ(wal.writer().Reserve(0, core::kMiB), 0);
  wal.Commit(3);
  const core::ScopedFd reused(
      dup2(other_.get(), wal.writer().descriptor().number()));
  FallQuiet(&wal);
  EXPECT_EQ(wal.writer().Close(), 0);
  EXPECT_NE(fcntl(reused.get(), F_GETFD), -1);
  EXPECT_TRUE(ReadFile(other_path_) == other_bytes_);
  EXPECT_EQ(ReadFile(path_).substr(0, wal.expected().size()), wal.expected());
}

TEST_F(DescriptorTest, ZerosGoToTheWalAloneIfItsNumberIsReusedMeanwhile) {
  core::checks_invariants = false;
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ASSERT_EQ(wal.Append(70000), 0);
  const uint64_t zero_bytes = wal.Stats().zero_bytes;
  const int number = wal.writer().descriptor().number();
  {
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.WritesZeros()) dup2(other_.get(), number);
      return proceed();
    });
    wal.PassTime(0);
  }
  const core::ScopedFd reused(number);
  EXPECT_GT(wal.Stats().zero_bytes, zero_bytes);
  EXPECT_TRUE(ReadFile(other_path_) == other_bytes_);
}

// Returns the number of the descriptor whose link in /proc contains `text`.
int DescriptorOf(const std::string& text) {
  for (const auto& [fd, path] : OpenFilesAt("")) {
    if (path.find(text) != std::string::npos) return fd;
  }
  return -1;
}

TEST_F(DescriptorTest, LostWatchCountsAsAnOpen) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const std::string seen = PeekFile(path_);
  const core::ScopedFd reused(dup2(other_.get(), DescriptorOf("inotify")));
  ASSERT_GE(reused.get(), 0);
  core::ScopedFd reader;
  ASSERT_EQ(reader.Open(path_, O_RDONLY), 0);
  wal.Commit(1);
  EXPECT_TRUE(ReadFile(core::ProcFdPath(reader.get())).substr(0, seen.size()) ==
              seen);
  EXPECT_EQ(core::OffsetOf(other_.get()), 0U);
  for (int i = 0; i < 3; ++i) {
    wal.PassTime(core::kSecondNanos);
    wal.Commit(1);
  }
  EXPECT_TRUE(wal.Stats().presizing);
}

TEST_F(DescriptorTest, FileThatTakesAFedOnesNumberIsLeftAlone) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ReadFile(path_);
  ASSERT_EQ(wal.writer().Seal(core::Reason::kOtherUse), 0);
  const core::ScopedFd reused(
      dup2(other_.get(), DescriptorOf(".prewal-tmp (deleted)")));
  ASSERT_GE(reused.get(), 0);
  wal.Commit(1);
  ASSERT_EQ(wal.writer().Close(), 0);
  EXPECT_NE(fcntl(reused.get(), F_GETFD), -1);
  EXPECT_TRUE(ReadFile(other_path_) == other_bytes_);
}

TEST_F(DescriptorTest, UnseenWriteThatATrimFindsEndsPresizing) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const std::string record = wal.log().Add(100);
  ASSERT_EQ(write(wal.writer().descriptor().number(), record.data(), 107), 107);
  for (int i = 0; i < 2; ++i) FallQuiet(&wal);
  EXPECT_EQ(PeekFile(path_), wal.expected());
  wal.Commit(1);
  EXPECT_EQ(wal.Stats().reason, "sealed");
}

TEST_F(DescriptorTest, UnseenWriteBehindASkipIsMovedToo) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ReadFile(path_);
  wal.Commit(1);
  const std::string record = wal.log().Add(100);
  ASSERT_EQ(write(wal.writer().descriptor().number(), record.data(), 107), 107);
  wal.Commit(1);
  EXPECT_EQ(PeekFile(path_), wal.expected());
}

TEST_F(DescriptorTest, ReaderLearnsThatItMayHaveMissedAnUnseenWrite) {
  core::checks_invariants = false;
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  core::ScopedFd reader;
  ASSERT_EQ(reader.Open(path_, O_RDONLY), 0);
  const uint64_t size_bytes = FileSize(path_);
  const std::string record = wal.log().Add(100);
  ASSERT_EQ(write(wal.writer().descriptor().number(), record.data(), 107), 107);
  wal.Commit(1);
  EXPECT_EQ(PeekFile(path_), wal.expected());
  EXPECT_EQ(ReadFile(core::ProcFdPath(reader.get())).substr(size_bytes),
            core::LoneLastFragment());
}

// The two races that no system call can rule out.
TEST_F(DescriptorTest, UnseenWriteThatMayHaveBeenLostIsNeverAcknowledged) {
  for (const bool meets_trim : {false, true}) {
    core::checks_invariants = false;
    TestWal wal(path_, "mode=zeros");
    wal.Commit(1);
    ASSERT_EQ(wal.Append(70000), 0);
    std::atomic<bool> has_written{false};
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      const bool is_met = meets_trim ? call.op == Op::kFtruncate &&
                                           call.offset == wal.expected().size()
                                     : call.WritesZeros();
      if (is_met && !has_written.exchange(true)) {
        EXPECT_GT(write(call.fd, other_bytes_.data(), 100000), 0);
      }
      return proceed();
    });
    const core::Errno first_error = wal.Sync();
    AwaitBackground();
    FallQuiet(&wal);
    ASSERT_TRUE(has_written);
    EXPECT_EQ(first_error + wal.Sync(), EIO);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "may have been lost",
                        wal.InfoLog());
  }
}

}  // namespace
}  // namespace prewal::test
