#include "env/core/policy.h"

#include <gtest/gtest.h>

namespace prewal::core {
namespace {

class PolicyTest : public testing::Test {
 protected:
  Reason Syncs(uint64_t count, uint64_t flush_bytes,
               uint64_t pause_nanos = kMillisecondNanos) {
    for (uint64_t i = 0; i < count; ++i) {
      const bool was_on = Objection() == Reason::kNone;
      policy_.RecordSync(flush_bytes, now_nanos_ += pause_nanos);
      if (was_on != (Objection() == Reason::kNone)) ++changes_;
    }
    return Objection();
  }
  Reason Objection() const { return policy_.Advise(now_nanos_).objection; }

  Policy policy_{64 * kKiB};
  uint64_t now_nanos_ = kSecondNanos;
  int changes_ = 0;
};

TEST_F(PolicyTest, FrequentSmallSyncsEarnATail) {
  EXPECT_EQ(Syncs(Policy::kWarmUpSyncs - 1, 100), Reason::kRarelySynced);
  EXPECT_EQ(Syncs(1, 100), Reason::kNone);
}

TEST_F(PolicyTest, RareOrEmptySyncsDoNot) {
  Syncs(1000, 100, 5 * kSecondNanos);
  Syncs(1000, 0);
  EXPECT_EQ(changes_, 0);
}

TEST_F(PolicyTest, FollowsAWorkloadThatChanges) {
  EXPECT_EQ(Syncs(100, kMiB), Reason::kLargeFlushes);
  EXPECT_EQ(Syncs(400, 100), Reason::kNone);
  EXPECT_EQ(Syncs(60, 80 * kKiB), Reason::kLargeFlushes);
  EXPECT_EQ(Syncs(100, 60 * kKiB), Reason::kNone);
  EXPECT_EQ(changes_, 3);
}

TEST_F(PolicyTest, OneLargeFlushChangesNothing) {
  Syncs(100, 100);
  EXPECT_EQ(Syncs(1, kMiB), Reason::kNone);
}

TEST_F(PolicyTest, DoesNotFlap) {
  for (int round = 0; round < 200; ++round) {
    Syncs(100, 100);
    Syncs(10, kMiB);
  }
  EXPECT_LE(changes_, 6);
}

TEST_F(PolicyTest, ForgetsAfterAMinuteWithoutSyncs) {
  Syncs(400, 100);
  now_nanos_ += kIdleNanos;
  EXPECT_EQ(Objection(), Reason::kRarelySynced);
  EXPECT_EQ(Syncs(1, 100), Reason::kRarelySynced);
  EXPECT_EQ(Syncs(Policy::kWarmUpSyncs, 100), Reason::kNone);
}

}  // namespace
}  // namespace prewal::core
