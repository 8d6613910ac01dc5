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

using CrashTest = RealVolumeTest;
PREWAL_ON_EACH_FILE_SYSTEM(CrashTest);

TEST_P(CrashTest, PowerCutLosesNothing) {
  RealVolume volume(GetParam());
  Conduct("rocksdb power-cut " + GetParam(),
          Campaign(RocksDbRoute(), &volume, Accident::kPowerCut, Seed()),
          &Tally::torn);
}

TEST_P(CrashTest, FailingDiskLosesNothing) {
  RealVolume volume(GetParam());
  Conduct("rocksdb failing-disk " + GetParam(),
          Campaign(RocksDbRoute(), &volume, Accident::kFailingDisk, Seed()),
          &Tally::interrupted);
}

TEST(KillTest, SigkillLosesNothing) {
  const ScratchDir directory;
  // A signal seldom tears a record, so a short run cannot ask for that.
  Conduct("rocksdb sigkill", Campaign(RocksDbRoute(), directory.path(), Seed()),
          &Tally::marked);
}

}  // namespace
}  // namespace prewal::test
