#include "env/core/policy/policy.h"

#include <gtest/gtest.h>

#include "env/core/policy/window.h"

namespace prewal::core {
namespace {

class PolicyTest : public testing::Test {
 protected:
  Reason Syncs(uint64_t count, uint64_t flush_bytes,
               uint64_t pause_nanos = kMillisecondNanos) {
    for (uint64_t i = 0; i < count; ++i) {
      const bool was_on = Advised() == Reason::kNone;
      now_nanos_ += pause_nanos;
      const uint64_t sync_nanos = was_on ? presized_nanos_ : kPlainNanos;
      policy_.RecordSync({was_on && !is_slowed_by_spare_, flush_bytes,
                          now_nanos_ - sync_nanos, now_nanos_, 0,
                          was_on && is_slowed_by_spare_});
      if (was_on) ++presized_syncs_;
      if (was_on != (Advised() == Reason::kNone)) ++changes_;
    }
    return Advised();
  }
  Reason Advised() { return policy_.Advise(now_nanos_).objection; }

  static constexpr uint64_t kPlainNanos = 600 * kMicrosecondNanos;
  uint64_t presized_nanos_ = kPlainNanos / 3;
  bool is_slowed_by_spare_ = false;
  int presized_syncs_ = 0;
  Policy policy_{64 * kKiB};
  uint64_t now_nanos_ = kSecondNanos;
  int changes_ = 0;
};

TEST_F(PolicyTest, FrequentSmallSyncsEarnPadding) {
  EXPECT_EQ(Syncs(Policy::kWarmUpSyncs - 1, 100), Reason::kRarelySynced);
  EXPECT_EQ(Syncs(1, 100), Reason::kNone);
}

// The next WAL would take that reason for its own, and never be padded.
TEST_F(PolicyTest, WhatHasSealedOneWalIsNoAdviceForTheNext) {
  ASSERT_EQ(Syncs(Policy::kWarmUpSyncs, 100), Reason::kNone);
  policy_.Interrupt(Reason::kOtherUse);
  EXPECT_EQ(Advised(), Reason::kNone);
}

TEST_F(PolicyTest, RareSyncsDoNot) {
  Syncs(1000, 100, 5 * kSecondNanos);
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

TEST_F(PolicyTest, StandsAsideWhileZerosLoseAndRetriesRarely) {
  presized_nanos_ = 2 * kPlainNanos;
  EXPECT_EQ(Syncs(20000, 50 * kKiB), Reason::kNoGain);
  EXPECT_LT(presized_syncs_, 200);
  presized_nanos_ = kPlainNanos / 2;
  EXPECT_EQ(Syncs(20000, 50 * kKiB), Reason::kNone);
}

TEST_F(PolicyTest, OneStallOfTheDiskChangesNothing) {
  Syncs(500, 50 * kKiB);
  presized_nanos_ = 500 * kPlainNanos;
  EXPECT_EQ(Syncs(1, 50 * kKiB), Reason::kNone);
}

// A throttled disk is quick until its budget for the moment is spent.
TEST_F(PolicyTest, StallsThatOutweighTheGainEndIt) {
  const uint64_t quick_nanos = presized_nanos_;
  for (int round = 0; round < 5 && changes_ < 2; ++round) {
    presized_nanos_ = quick_nanos;
    Syncs(200, 50 * kKiB);
    presized_nanos_ = 200 * kPlainNanos;
    Syncs(1, 50 * kKiB);
  }
  EXPECT_EQ(Advised(), Reason::kNoGain);
}

TEST_F(PolicyTest, ASpareMaySlowItsFirstWalOnlyByWhatItCanEarnBack) {
  is_slowed_by_spare_ = true;
  presized_nanos_ = kPlainNanos * 115 / 100;
  EXPECT_EQ(Syncs(2000, 50 * kKiB), Reason::kNone);
  // It ends once it has slowed them by a quarter on the whole.
  presized_nanos_ = kPlainNanos * 150 / 100;
  EXPECT_EQ(Syncs(900, 50 * kKiB), Reason::kNoGain);
  // The next trial waits many times as long as this one took.
  EXPECT_EQ(Syncs(10000, 50 * kKiB), Reason::kNoGain);
  EXPECT_EQ(changes_, 2);
}

TEST_F(PolicyTest, ASpareThatSlowsItsFirstWalFromTheStartSoonEnds) {
  is_slowed_by_spare_ = true;
  presized_nanos_ = kPlainNanos * 150 / 100;
  EXPECT_EQ(Syncs(Policy::kWarmUpSyncs + 100, 50 * kKiB), Reason::kNoGain);
}

TEST_F(PolicyTest, ALongInvestmentOutlastsABusySpellButIsNoGain) {
  is_slowed_by_spare_ = true;
  presized_nanos_ = kPlainNanos * 105 / 100;
  Syncs(1000, 50 * kKiB);
  presized_nanos_ = 2 * kPlainNanos;
  EXPECT_EQ(Syncs(100, 50 * kKiB), Reason::kNone);
  is_slowed_by_spare_ = false;
  EXPECT_EQ(Syncs(25, 50 * kKiB), Reason::kNoGain);
}

TEST_F(PolicyTest, SmallFlushesThatGainNothingAreLeftAloneToo) {
  presized_nanos_ = kPlainNanos;
  Syncs(50000, 100);
  EXPECT_LT(presized_syncs_, 5000);
}

// As on ext4 without a journal, while something polls the WAL's size.
TEST_F(PolicyTest, SmallFlushesThatHaveGainedOutlastASpellWithoutGain) {
  Syncs(300, 100);
  presized_nanos_ = kPlainNanos;
  Syncs(1000, 100);
  EXPECT_EQ(changes_, 1);
  for (int i = 0; i < 9000 && Advised() == Reason::kNone; ++i) Syncs(1, 100);
  ASSERT_EQ(Advised(), Reason::kNoGain);
  EXPECT_EQ(Syncs(Policy::kWarmUpSyncs, 100), Reason::kNone);
}

TEST_F(PolicyTest, SmallFlushesGetALongTrial) {
  presized_nanos_ = kPlainNanos;
  EXPECT_EQ(Syncs(750, 100), Reason::kNone);
  EXPECT_EQ(Syncs(200, 100), Reason::kNoGain);
}

TEST_F(PolicyTest, StallsOfTheWarmUpDoNotPassForAGain) {
  presized_nanos_ = 5 * kPlainNanos / 4;
  Syncs(25, 50 * kKiB);
  for (int i = 0; i < 7; ++i) {
    now_nanos_ += 20 * kPlainNanos;
    policy_.RecordSync(
        {false, 50 * kKiB, now_nanos_ - 20 * kPlainNanos, now_nanos_});
  }
  ASSERT_EQ(Advised(), Reason::kNone);
  EXPECT_EQ(Syncs(200, 50 * kKiB), Reason::kNoGain);
}

TEST_F(PolicyTest, SmallFlushesOutlastABusySpellButNotALastingOne) {
  Syncs(Policy::kWarmUpSyncs, 2500);
  presized_nanos_ = 50 * kPlainNanos;
  Syncs(1500, 2500);
  EXPECT_EQ(changes_, 1);
  Syncs(1000, 2500);
  EXPECT_GT(changes_, 1);
}

TEST(WindowTest, ZerosStayAheadOfTheWriterAndInsideTheNewSize) {
  for (const uint64_t flush_bytes : {uint64_t{100}, 25 * kKiB, 4 * kMiB}) {
    for (const uint64_t recent_bytes : {uint64_t{0}, kMiB, kGiB}) {
      for (uint64_t end = 0; end < 4 * kMiB; end += 10007) {
        const Window window({Reason::kNone, recent_bytes, flush_bytes}, end);
        ASSERT_GE(window.NextZerosEnd(0), end + 64 * kKiB);
        ASSERT_LE(window.NextZerosEnd(0) + 32 * kKiB, window.NewSizeBytes());
        ASSERT_LE(window.NewSizeBytes() - end,
                  recent_bytes == 0 ? 256 * kKiB : 8 * kMiB + 64 * kKiB);
      }
    }
  }
}

TEST_F(PolicyTest, BurstsKeepTheirGain) {
  for (int burst = 0; burst < 20; ++burst) {
    Syncs(200, 100);
    now_nanos_ += 10 * kSecondNanos;
  }
  EXPECT_GT(presized_syncs_, 20 * 190);
}

TEST_F(PolicyTest, BurstsThatAreTooShortToPayAreSeldomPadded) {
  int paddings = 0;
  for (int burst = 0; burst < 500; ++burst) {
    if (Syncs(6, 100) == Reason::kNone) ++paddings;
    now_nanos_ += 3 * kSecondNanos;
  }
  EXPECT_LE(paddings, 7);
}

TEST_F(PolicyTest, DoesNotFlap) {
  for (int round = 0; round < 200; ++round) {
    Syncs(100, 100);
    Syncs(10, kMiB);
  }
  EXPECT_LE(changes_, 6);
}

TEST_F(PolicyTest, StopsWhenQuietAndSoonResumesOnceItHasPaid) {
  Syncs(400, 100);
  now_nanos_ += kIdleNanos;
  EXPECT_EQ(Advised(), Reason::kRarelySynced);
  EXPECT_EQ(Syncs(1, 100), Reason::kIdle);
  EXPECT_EQ(Syncs(Policy::kResumeSyncs, 100), Reason::kNone);
}

TEST(WindowTest, StepOfABusyWalFollowsItsFlushSize) {
  const std::pair<uint64_t, uint64_t> steps_kib[] = {
      {5, 1024}, {7, 64}, {12, 128}, {64, 128}, {128, 256}};
  for (const auto& [flush_kib, step_kib] : steps_kib) {
    const Advice advice = {Reason::kNone, 100 * kMiB, flush_kib * kKiB};
    const uint64_t zeros_end = Window(advice, 16 * kMiB).NextZerosEnd(0);
    EXPECT_EQ(Window(advice, 16 * kMiB + 1).NextZerosEnd(zeros_end) - zeros_end,
              step_kib * kKiB);
  }
}

}  // namespace
}  // namespace prewal::core
