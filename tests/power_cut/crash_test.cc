// Real engines on real kernels. $PREWAL_ROUNDS and $PREWAL_SEED lengthen and
// vary the run; scripts/soak sets them.

#include <cstdlib>
#include <iostream>

#include "tests/power_cut/campaign.h"
#include "tests/support/files.h"

namespace prewal::test {
namespace {

uint64_t Setting(const char* name, uint64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : fallback;
}

uint64_t Seed() { return Setting("PREWAL_SEED", 1); }

// Goes on until `evidence` shows that the accidents have hit what matters.
void Conduct(const std::string& name, Campaign campaign,
             uint64_t Tally::*evidence) {
  constexpr uint64_t kMaxExtraRounds = 500;
  const uint64_t rounds = Setting("PREWAL_ROUNDS", 16);
  const Tally& tally = campaign.tally();
  while (tally.rounds < rounds ||
         (tally.*evidence == 0 && tally.rounds < rounds + kMaxExtraRounds)) {
    campaign.RunRound();
  }
  std::cout << "summary: " << name << " seed=" << Seed() << " " << tally
            << std::endl;
  EXPECT_GT(tally.*evidence, 0U);
  EXPECT_GT(tally.marked, 0U);
  EXPECT_GT(tally.acknowledged, 0U);
}

class CrashTest
    : public testing::TestWithParam<std::tuple<Route, std::string>> {
 protected:
  void SetUp() override { RequireRealDisks(); }

  static void RunOnDisk(const char* name, Accident accident,
                        uint64_t Tally::*evidence) {
    const auto& [route, file_system] = GetParam();
    RealVolume volume(file_system);
    Conduct(route.Name() + " " + name + " " + file_system,
            Campaign(route, &volume, accident, Seed()), evidence);
  }
};

INSTANTIATE_TEST_SUITE_P(Routes, CrashTest,
                         testing::Combine(testing::ValuesIn(AllRoutes()),
                                          testing::Values("ext4", "xfs")));

TEST_P(CrashTest, PowerCutLosesNothing) {
  RunOnDisk("power-cut", Accident::kPowerCut, &Tally::torn);
}

TEST_P(CrashTest, FailingDiskLosesNothing) {
  RunOnDisk("failing-disk", Accident::kFailingDisk, &Tally::interrupted);
}

using KillTest = testing::TestWithParam<Route>;
INSTANTIATE_TEST_SUITE_P(Routes, KillTest, testing::ValuesIn(AllRoutes()));

TEST_P(KillTest, SigkillLosesNothing) {
  const ScratchDir directory;
  // A signal seldom tears a record, so a short run cannot ask for that.
  Conduct(GetParam().Name() + " sigkill",
          Campaign(GetParam(), directory.path(), Seed()), &Tally::marked);
}

}  // namespace
}  // namespace prewal::test
