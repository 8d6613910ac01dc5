// How each mode backs the padding.

#include <fcntl.h>

#include <algorithm>

#include "env/core/format/log_format.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;

class ExtendTest : public CoreTest {
 protected:
  uint64_t AllocatedBytes() {
    struct stat status {};
    EXPECT_EQ(stat(path_.c_str(), &status), 0);
    return status.st_blocks * 512;
  }

  void ExpectRecordsThenZeros(const TestWal& wal) {
    std::string expected = wal.expected();
    expected.resize(FileSize(path_));
    EXPECT_TRUE(PeekFile(path_) == expected);
  }
};

TEST_F(ExtendTest, ZerosLeaveTheLastBlockAHole) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  EXPECT_GT(wal.Stats().zero_bytes, kBlockBytes);
  EXPECT_LE(wal.Stats().zero_bytes, FileSize(path_) - kBlockBytes);
  ExpectRecordsThenZeros(wal);
}

TEST_F(ExtendTest, FallocateAllocatesWithoutWriting) {
  TestWal wal(path_, "mode=fallocate");
  wal.Commit(3);
  EXPECT_EQ(wal.Stats().zero_bytes, 0U);
  EXPECT_GT(AllocatedBytes(), kBlockBytes);
  ExpectRecordsThenZeros(wal);
}

TEST_F(ExtendTest, SparseAllocatesNothing) {
  TestWal wal(path_, "mode=sparse");
  wal.Commit(3);
  EXPECT_GT(FileSize(path_), kBlockBytes);
  EXPECT_LT(AllocatedBytes(), kBlockBytes);
}

TEST_F(ExtendTest, FallocateFallsBackToZeros) {
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.op == Op::kFallocate ? Fail(EOPNOTSUPP) : proceed();
  });
  TestWal wal(path_, "mode=fallocate");
  wal.Commit(100, 2000);
  EXPECT_GT(wal.Stats().zero_bytes, 0U);
  ExpectRecordsThenZeros(wal);
}

TEST_F(ExtendTest, FailureLeavesAStockFile) {
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.op == Op::kFallocate || call.WritesZeros() ? Fail(ENOSPC)
                                                           : proceed();
  });
  for (const char* options : {"mode=zeros", "mode=fallocate"}) {
    TestWal wal(path_, options);
    wal.Commit(3);
    EXPECT_EQ(wal.Stats().reason, "fill_failed");
    EXPECT_EQ(PeekFile(path_), wal.expected());
  }
}

TEST_F(ExtendTest, SurvivesShortWritesAndInterrupts) {
  std::atomic<int> calls{0};
  std::atomic<uint64_t> zero_bytes{0};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (!call.WritesZeros()) return proceed();
    if (++calls % 2 == 1) return Fail(EINTR);
    call.bytes = std::min<uint64_t>(call.bytes, 3000);
    zero_bytes += call.bytes;
    return proceed();
  });
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  EXPECT_TRUE(wal.Stats().presizing);
  EXPECT_EQ(wal.Stats().zero_bytes, zero_bytes);
}

TEST_F(ExtendTest, NeverWaitsForTheDisk) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ASSERT_EQ(wal.Append(70000), 0);
  std::atomic<int> write_backs{0};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    EXPECT_FALSE(call.IsSync());
    if (call.op == Op::kSyncFileRange) {
      EXPECT_EQ(call.flags, SYNC_FILE_RANGE_WRITE);
      ++write_backs;
    }
    return proceed();
  });
  wal.PassTime(0);
  EXPECT_GT(write_backs, 0);
}

}  // namespace
}  // namespace prewal::test
