// Random work on the core, with power cuts after each of its system calls.

#include <list>

#include "env/core/format/log_format.h"
#include "tests/simulation/crash_history.h"
#include "tests/simulation/recorder.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::kKiB;
using core::kMiB;

constexpr int kCrashesPerStep = 4;

// The parameter is the seed.
class CoreCrashTest : public testing::TestWithParam<int> {
 protected:
  CoreCrashTest() { kernel_.StopClock(); }

  uint64_t Below(uint64_t limit) { return random_() % limit; }

  void NewWal() {
    constexpr const char* kOptions[] = {
        "mode=auto",   "mode=zeros",
        "mode=sparse", "mode=fallocate;prealloc_bytes=300K",
        "mode=zeros",  "mode=auto;prealloc_bytes=256K"};
    wals_.emplace_back(dir_ / (std::to_string(wals_.size() + 100) + ".log"),
                       kOptions[GetParam() % std::size(kOptions)]);
  }

  void Append(size_t payload_bytes, bool split) {
    TestWal& wal = wals_.back();
    const std::string record = wal.log().Add(payload_bytes);
    const size_t first_bytes = !split          ? 0
                               : Below(3) == 0 ? core::kHeaderBytes
                                               : Below(record.size());
    ASSERT_EQ(wal.Write(record.substr(0, first_bytes)), 0);
    if (split && Below(2) == 0) {
      ASSERT_EQ(wal.Sync(), 0);
    }
    ASSERT_EQ(wal.Write(record.substr(first_bytes)), 0);
  }

  void Sync() {
    TestWal& wal = wals_.back();
    ASSERT_EQ(wal.Sync(), 0);
    history_.acknowledgements.push_back(
        {recorder_.CountEvents(), NameOf(wal), wal.expected().size()});
  }

  void DoSomething() {
    const uint64_t choice = Below(100);
    if (choice < 40) {
      Append(Below(3000), false);
      Sync();
    } else if (choice < 65) {
      Append(Below(Below(2) == 0 ? 600 : 40 * kKiB), false);
    } else if (choice < 75) {
      Append(Below(4000), true);
    } else if (choice < 85) {
      Append(Below(200 * kKiB), false);  // Outruns the window.
    } else if (choice < 89) {
      ReadFile(wals_.back().path());
    } else if (choice < 94) {
      // Enough for a move, or also for the trim of idle padding.
      wals_.back().PassTime((Below(2) == 0 ? 1 : 30) * core::kSecondNanos);
    } else {
      NewWal();
    }
    AwaitBackground();
  }

  static std::string NameOf(const TestWal& wal) {
    return wal.path().substr(wal.path().rfind('/') + 1);
  }

  void CrashAtEveryStep() {
    for (TestWal& wal : wals_) {
      ASSERT_EQ(wal.writer().Close(), 0);
      history_.written[NameOf(wal)] = wal.expected();
    }
    history_.events = recorder_.Events();
    EXPECT_GT(history_.CrashAtEveryStep(0, kCrashesPerStep, &random_).marked,
              0);
  }

  void WarmUp() {
    NewWal();
    for (int i = 0; i < 34; ++i) {
      Append(20, false);
      Sync();
    }
  }

  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  HookedKernel& kernel_ = HookedKernel::Install();
  ScratchDir dir_{ScratchDir::Medium::kMemoryIfPossible};
  Recorder recorder_{kernel_};
  std::list<TestWal> wals_;
  CrashHistory history_;
};

using LongRunCrashTest = CoreCrashTest;

INSTANTIATE_TEST_SUITE_P(Seeds, CoreCrashTest, testing::Range(0, 24));
INSTANTIATE_TEST_SUITE_P(Seeds, LongRunCrashTest, testing::Range(0, 2));

TEST_P(CoreCrashTest, MixedWork) {
  WarmUp();
  for (int i = 0; i < 40; ++i) DoSomething();
  CrashAtEveryStep();
}

TEST_P(LongRunCrashTest, PaddingBeginsAfterMebibytesWithoutASync) {
  WarmUp();
  // Too little space keeps the WAL plain meanwhile.
  kernel_.free_bytes = 0;
  wals_.back().PassTime(30 * core::kSecondNanos);
  Append(3 * kMiB, false);
  ASSERT_FALSE(wals_.back().IsPadded());
  kernel_.free_bytes = core::kNever;
  kernel_.AdvanceClock(30 * core::kSecondNanos);
  Append(100, false);
  ASSERT_EQ(wals_.back().IsPadded(), GetParam() == 1);  // `auto` wants syncs.
  CrashAtEveryStep();
}

TEST_P(LongRunCrashTest, MebibytesWithoutASync) {
  WarmUp();
  for (int i = 0; i < 5; ++i) Append(600 * kKiB, false);
  Append(3 * kMiB, false);
  CrashAtEveryStep();
}

}  // namespace
}  // namespace prewal::test
