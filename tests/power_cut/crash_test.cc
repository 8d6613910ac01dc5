// Real engines on real kernels. $PREWAL_ROUNDS and $PREWAL_SEED lengthen and
// vary the run; scripts/soak sets them.

#include <cstdlib>
#include <iostream>
#include <optional>

#include "tests/power_cut/campaign.h"

namespace prewal::test {
namespace {

struct Trial {
  std::string Name() const {
    return route.Name() + "_" + accident_name +
           (file_system.empty() ? "" : "_" + file_system);
  }

  Route route;
  Accident accident;
  std::string accident_name;
  std::string file_system;  // Empty for that of the working directory.
};

void PrintTo(const Trial& trial, std::ostream* out) { *out << trial.Name(); }

std::vector<Trial> AllTrials() {
  std::vector<Trial> trials;
  for (const Route& route : AllRoutes()) {
    for (const char* type : {"ext4", "xfs"}) {
      trials.push_back({route, Accident::kPowerCut, "power_cut", type});
      trials.push_back({route, Accident::kFailingDisk, "failing_disk", type});
    }
    trials.push_back(
        {route, Accident::kPowerCut, "power_cut", "ext4_no_journal"});
    trials.push_back({route, Accident::kKill, "sigkill", ""});
    trials.push_back({route, Accident::kExit, "exit", ""});
    trials.push_back({route, Accident::kImmediateExit, "immediate_exit", ""});
  }
  return trials;
}

uint64_t Setting(const char* name, uint64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : fallback;
}

// Whether the accidents have hit what matters.
bool IsTelling(const Trial& trial, const Tally& tally) {
  if (tally.synced_writes == 0 || tally.interrupted == 0) return false;
  // exit() seals the WAL, and a signal seldom tears a record.
  if (trial.route.kind == Route::Kind::kStock ||
      trial.accident == Accident::kExit) {
    return true;
  }
  if (trial.accident != Accident::kPowerCut) return tally.marked > 0;
  // scripts/soak asks for every stage.
  const auto has_met = [&](Stage stage) {
    return tally.stages.count(stage) > 0;
  };
  if (trial.file_system != "ext4_no_journal" && !has_met(Stage::kBorn)) {
    return false;
  }
  return tally.torn > 0 && has_met(Stage::kSkipped) &&
         (has_met(Stage::kLinked) || has_met(Stage::kExchanged));
}

class CrashTest : public testing::TestWithParam<Trial> {
 protected:
  void SetUp() override {
    if (IsOfTheDisk(GetParam().accident)) RequireRealDisks();
  }
};

INSTANTIATE_TEST_SUITE_P(Routes, CrashTest, testing::ValuesIn(AllTrials()),
                         testing::PrintToStringParamName());

TEST_P(CrashTest, LosesNothing) {
  constexpr uint64_t kMaxExtraRounds = 300;
  const Trial& trial = GetParam();
  const bool is_control = trial.route.kind == Route::Kind::kStock;
  const uint64_t rounds = Setting("PREWAL_ROUNDS", is_control ? 2 : 5);
  const uint64_t seed = Setting("PREWAL_SEED", 1);

  std::optional<RealVolume> volume;
  if (IsOfTheDisk(trial.accident)) volume.emplace(trial.file_system);
  // Each route gets the workloads of its control.
  Campaign campaign(trial.route, trial.accident, volume ? &*volume : nullptr,
                    seed * 128 + static_cast<uint64_t>(trial.accident) * 16 +
                        trial.file_system.size());
  const Tally& tally = campaign.tally();
  while (tally.rounds < rounds || (!IsTelling(trial, tally) &&
                                   tally.rounds < rounds + kMaxExtraRounds)) {
    campaign.RunRound();
  }
  std::cout << "tally: " << trial.route.Name() << " " << trial.accident_name
            << " " << (volume ? trial.file_system : "-") << " " << tally
            << std::endl;
  EXPECT_TRUE(IsTelling(trial, tally));
}

}  // namespace
}  // namespace prewal::test
