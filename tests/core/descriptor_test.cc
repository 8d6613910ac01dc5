// A host that closes prewal's descriptors unseen, and reuses their numbers.

#include <fcntl.h>
#include <unistd.h>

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
  void FallQuiet(TestWal* wal) {
    kernel_.AdvanceClock(core::kIdleNanos);
    core::Background::Get().Request(&wal->writer());
    AwaitBackground();
  }

  const std::string other_path_ = dir_ / "other";
  const std::string other_bytes_ = std::string(core::kMiB, 'o');
  core::ScopedFd other_;
};

TEST_F(DescriptorTest, WalIsTrimmedThroughWhicheverIsLeft) {
  for (const bool loses_duplicate : {false, true}) {
    TestWal wal(path_, "mode=zeros");
    wal.Commit(3);
    const core::Descriptors& descriptors = wal.writer().descriptors();
    const core::ScopedFd reused(
        dup2(other_.get(), loses_duplicate ? descriptors.duplicate()
                                           : descriptors.engines()));
    // Its offset, which the invariants look at.
    lseek(reused.get(), wal.expected().size(), SEEK_SET);
    FallQuiet(&wal);
    EXPECT_EQ(PeekFile(other_path_), other_bytes_);
    EXPECT_EQ(FileSize(path_), wal.expected().size());
    EXPECT_EQ(wal.writer().Close(), 0);
    EXPECT_NE(fcntl(reused.get(), F_GETFD), -1);
  }
}

TEST_F(DescriptorTest, WithNoneLeftTheWalStaysAsACrashLeavesIt) {
  TestWal wal(path_, "mode=zeros");
  ASSERT_EQ(wal.writer().Reserve(0, core::kMiB), 0);
  wal.Commit(3);
  const core::Descriptors& descriptors = wal.writer().descriptors();
  const core::ScopedFd first(dup2(other_.get(), descriptors.engines()));
  const core::ScopedFd second(dup2(other_.get(), descriptors.duplicate()));
  FallQuiet(&wal);
  EXPECT_EQ(wal.writer().Close(), 0);
  EXPECT_TRUE(ReadFile(other_path_) == other_bytes_);
  EXPECT_EQ(ReadFile(path_).substr(0, wal.expected().size()), wal.expected());
}

TEST_F(DescriptorTest, ZerosGoToTheWalAlone) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ASSERT_EQ(wal.Append(70000), 0);
  const core::ScopedFd reused(
      dup2(other_.get(), wal.writer().descriptors().engines()));
  lseek(reused.get(), wal.expected().size(), SEEK_SET);
  const uint64_t zero_bytes = wal.Stats().zero_bytes;
  core::Background::Get().Request(&wal.writer());
  AwaitBackground();
  EXPECT_GT(wal.Stats().zero_bytes, zero_bytes);
  EXPECT_TRUE(ReadFile(other_path_) == other_bytes_);
}

TEST_F(DescriptorTest, UnseenWriteThatATrimFindsEndsPresizing) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  const std::string record = wal.log().Add(100);
  ASSERT_EQ(write(wal.writer().OpenDescriptor(), record.data(), 107), 107);
  EXPECT_EQ(ReadFile(path_), wal.expected());
  wal.Commit(1);
  EXPECT_EQ(wal.Stats().reason, "sealed");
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
