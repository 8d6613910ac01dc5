#include "env/core/live/extend.h"

#include <fcntl.h>

#include "env/core/format/log_format.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;
using core::kMiB;
using core::Mechanism;

class ExtendTest : public CoreTest {
 protected:
  ExtendTest() {
    WriteFile(path_, "data");
    EXPECT_EQ(file_.Open(path_, O_RDWR), 0);
  }

  core::Errno Extend(Mechanism mechanism, uint64_t size_bytes = kMiB) {
    return core::Extend(file_.get(), mechanism, 4, size_bytes, &zero_bytes_);
  }

  uint64_t AllocatedBytes() {
    struct stat status {};
    EXPECT_EQ(core::StatOf(file_.get(), &status), 0);
    return status.st_blocks * 512;
  }

  void ExpectDataThenZeros() {
    EXPECT_TRUE(ReadFile(path_) == "data" + std::string(kMiB - 4, '\0'));
  }

  static constexpr uint64_t kFilledBytes = kMiB - kBlockBytes - 4;
  core::ScopedFd file_;
  uint64_t zero_bytes_ = 0;
};

TEST_F(ExtendTest, ZerosLeaveTheLastBlockAHole) {
  ASSERT_EQ(Extend(Mechanism::kZeros), 0);
  EXPECT_EQ(zero_bytes_, kFilledBytes);
  ExpectDataThenZeros();
}

TEST_F(ExtendTest, FallocateAllocatesWithoutWriting) {
  ASSERT_EQ(Extend(Mechanism::kFallocate), 0);
  EXPECT_EQ(zero_bytes_, 0U);
  EXPECT_GE(AllocatedBytes(), kFilledBytes);
  ExpectDataThenZeros();
}

TEST_F(ExtendTest, SparseAllocatesNothing) {
  ASSERT_EQ(Extend(Mechanism::kSparse), 0);
  EXPECT_LT(AllocatedBytes(), kBlockBytes);
  ExpectDataThenZeros();
}

TEST_F(ExtendTest, NeverShrinks) {
  ASSERT_EQ(Extend(Mechanism::kZeros, 2), 0);
  EXPECT_EQ(ReadFile(path_), "data");
}

TEST_F(ExtendTest, FallocateFallsBackToZeros) {
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    return call.op == Op::kFallocate ? Fail(EOPNOTSUPP) : proceed();
  });
  ASSERT_EQ(Extend(Mechanism::kFallocate), 0);
  EXPECT_EQ(zero_bytes_, kFilledBytes);
}

TEST_F(ExtendTest, FailureRestoresTheSize) {
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    const bool fails = call.op == Op::kFallocate ||
                       (call.op == Op::kPwrite && call.offset > kBlockBytes);
    return fails ? Fail(ENOSPC) : proceed();
  });
  for (const Mechanism mechanism : {Mechanism::kZeros, Mechanism::kFallocate}) {
    EXPECT_EQ(Extend(mechanism), ENOSPC);
    EXPECT_EQ(ReadFile(path_), "data");
  }
}

TEST_F(ExtendTest, SurvivesShortWritesAndInterrupts) {
  int calls = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    call.bytes = std::min<uint64_t>(call.bytes, 5000);
    return ++calls % 2 == 1 ? Fail(EINTR) : proceed();
  });
  ASSERT_EQ(Extend(Mechanism::kZeros), 0);
  EXPECT_EQ(zero_bytes_, kFilledBytes);
  ExpectDataThenZeros();
}

TEST_F(ExtendTest, NeverWaitsForTheDisk) {
  const ScopedHook hook(kernel_, [](Call& call, const Proceed& proceed) {
    EXPECT_FALSE(call.IsSync());
    if (call.op == Op::kSyncFileRange) {
      EXPECT_EQ(call.flags, SYNC_FILE_RANGE_WRITE);
    }
    return proceed();
  });
  EXPECT_EQ(Extend(Mechanism::kZeros), 0);
}

}  // namespace
}  // namespace prewal::test
