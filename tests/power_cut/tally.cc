#include "tests/power_cut/tally.h"

namespace prewal::test {

std::string NameOf(Way way, Strictness strictness) {
  constexpr const char* kWays[] = {"with_prewal", "without_prewal",
                                   "after_trim"};
  constexpr const char* kModes[] = {"tolerate_tail", "absolute",
                                    "point_in_time", "skip_any",
                                    "paranoid",      "lenient"};
  return std::string(kWays[static_cast<int>(way)]) + "." +
         kModes[static_cast<int>(strictness)];
}

std::ostream& operator<<(std::ostream& out, const Tally& tally) {
  out << "rounds=" << tally.rounds << " interrupted=" << tally.interrupted
      << " reopened=" << tally.reopened << " switched=" << tally.switched
      << " tracked=" << tally.tracked << " forked=" << tally.forked
      << " marked=" << tally.marked << " torn=" << tally.torn
      << " stale=" << tally.stale << " discarded=" << tally.discarded
      << " fragmented=" << tally.fragmented << " hung=" << tally.hung
      << " crashed=" << tally.crashed << " violations=" << tally.violations
      << " acknowledged_writes=" << tally.acknowledged_writes
      << " synced_writes=" << tally.synced_writes
      << " lost_writes=" << tally.lost_writes;
  for (const auto& [stage, rounds] : tally.stages) {
    constexpr const char* kStages[] = {
        "opened",       "skipped",     "linked",     "exchanged",
        "moved",        "fed",         "repadded",   "switching",
        "old_padding",  "born",        "born_empty", "born_tracked",
        "half_ready",   "outgrown",    "read_empty", "read_later",
        "copied_empty", "copied_later"};
    out << " " << kStages[static_cast<int>(stage)] << "=" << rounds;
  }
  for (const auto& [how, openings] : tally.openings) {
    const std::string name = " " + NameOf(how.first, how.second);
    if (openings.refused > 0) out << name << ".refused=" << openings.refused;
    if (openings.gaps > 0) out << name << ".gaps=" << openings.gaps;
    if (openings.losses > 0) out << name << ".losses=" << openings.losses;
  }
  return out;
}

}  // namespace prewal::test
