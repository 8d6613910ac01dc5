#include "tools/probe/probe.h"

#include <algorithm>

#include "env/core/policy/window.h"
#include "prewal/options.h"
#include "tools/measure/machine.h"
#include "tools/measure/raw_log.h"
#include "tools/measure/report.h"
#include "tools/measure/workspace.h"

namespace prewal::bench {
namespace {

using core::kKiB;
using core::kMiB;
using core::SyncKind;

constexpr uint64_t kSmallFlushBytes = 2560;
// All are below the default of max_flush_bytes, since `auto` stops there.
constexpr uint64_t kLargerFlushes[] = {16 * kKiB, 64 * kKiB, 256 * kKiB,
                                       500 * kKiB};

constexpr uint64_t kMaxFileBytes = 16 * kMiB;

// Less than this is not worth a new component under a database.
constexpr double kWorthwhileGain = 1.15;

using Mechanism = std::pair<const char*, Mode>;

constexpr Mechanism kMechanisms[] = {{"zeros", Mode::kZeros},
                                     {"fallocate", Mode::kFallocate},
                                     {"sparse", Mode::kSparse}};

Experiment Compare(const Method& method, const RawLoad& full_load,
                   const std::vector<Mechanism>& mechanisms,
                   double arm_seconds) {
  RawLoad load = {full_load.flush_bytes, 8, full_load.sync};
  const double commits_per_second =
      AppendToNewLog(method.directory, load, Mode::kOff).commits_per_second;
  load.earlier_wals = full_load.earlier_wals;
  const double wal_seconds =
      arm_seconds / (method.repetitions + 1) / (load.earlier_wals + 1);
  load.commits = std::clamp<uint64_t>(
      commits_per_second * wal_seconds,
      load.earlier_wals == 0 ? 2
                             : core::kMinSpareWalBytes / load.flush_bytes + 2,
      kMaxFileBytes / std::max(load.flush_bytes, 16 * kKiB));

  const auto arm = [&](const Mechanism& mechanism) {
    return Arm{mechanism.first, [=] {
                 return AppendToNewLog(method.directory, load,
                                       mechanism.second);
               }};
  };
  std::vector<Arm> arms = {arm({"growing", Mode::kOff}),
                           arm({"growing_again", Mode::kOff})};
  for (const Mechanism& mechanism : mechanisms) arms.push_back(arm(mechanism));
  const bool uses_fsync = load.sync != SyncKind::kData;
  Experiment experiment = RunExperiment(
      method,
      ReadableSize(load.flush_bytes) + (uses_fsync ? ", fsync" : ", fdatasync"),
      arms);
  experiment.flush_bytes = uses_fsync ? 0 : load.flush_bytes;
  return experiment;
}

bool IsRealGain(const Gain& gain) {
  return gain.is_significant && gain.ratio.value > 1;
}

ProbeRow RowOf(const Experiment& experiment, const ArmResult& arm) {
  const ArmResult& stock = experiment.arms[0];
  return {experiment.flush_bytes,
          Median(stock.Values(&Sample::commits_per_second)),
          experiment.GainOver(stock, arm, &Sample::commits_per_second),
          experiment.GainOver(stock, arm, &Sample::p50_micros),
          experiment.GainOver(stock, arm, &Sample::p99_micros)};
}

// The one that gains most for small commits, or zeros if none gains.
std::string BestMechanism(const Experiment& small) {
  std::string best = "zeros";
  double best_ratio = 1;
  for (const auto& [name, mode] : kMechanisms) {
    const Gain gain = RowOf(small, *small.Find(name)).rate;
    if (gain.is_significant && gain.ratio.value > best_ratio) {
      best = name;
      best_ratio = gain.ratio.value;
    }
  }
  return best;
}

// The largest size up to which every row gains in its rate and in `column`, or
// 0.
double GainsUpTo(const std::vector<ProbeRow>& rows, Gain ProbeRow::*column) {
  uint64_t bytes = 0;
  for (const ProbeRow& row : rows) {
    if (!IsRealGain(row.rate) || !IsRealGain(row.*column)) break;
    bytes = row.commit_bytes;
  }
  return static_cast<double>(bytes);
}

std::optional<double> CrossoverOf(const std::vector<ProbeRow>& rows,
                                  Gain ProbeRow::*column) {
  const double bytes = GainsUpTo(rows, column);
  if (rows.size() > 1 &&
      bytes == static_cast<double>(rows.back().commit_bytes)) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace

std::vector<Experiment> Probe(const std::string& directory, double seconds) {
  const Workspace workspace(directory, 4 * kMaxFileBytes);
  Method method;
  method.directory = workspace.path();
  // Two comparisons of five arms, and the sweep with three.
  const double arm_seconds = seconds / (2 * 5 + std::size(kLargerFlushes) * 3);
  std::vector<Experiment> probe;
  for (const SyncKind sync : {SyncKind::kData, SyncKind::kDataAndMetadata}) {
    probe.push_back(Compare(method, {kSmallFlushBytes, 0, sync},
                            {std::begin(kMechanisms), std::end(kMechanisms)},
                            arm_seconds));
  }
  // Larger commits are pre-sized only by a spare.
  if (!VolumeOf(directory).has_ordered_journal) return probe;
  for (const uint64_t flush_bytes : kLargerFlushes) {
    probe.push_back(Compare(method, {flush_bytes, 0, SyncKind::kData, 2},
                            {{"spare", Mode::kZeros}}, arm_seconds));
  }
  return probe;
}

ProbeAdvice Advise(const std::vector<Experiment>& probe,
                   const core::Volume& volume) {
  ProbeAdvice advice;
  const Experiment& small = probe.front();
  const std::string best = BestMechanism(small);
  advice.rows = {RowOf(small, *small.Find(best))};
  for (const Experiment& experiment : probe) {
    // A spare is made of zeros, so it says nothing of the other mechanisms.
    const ArmResult* spare = experiment.Find("spare");
    if (spare != nullptr && best == "zeros") {
      advice.rows.push_back(RowOf(experiment, *spare));
    }
  }
  advice.p50_crossover_bytes = CrossoverOf(advice.rows, &ProbeRow::p50);
  advice.p99_crossover_bytes = CrossoverOf(advice.rows, &ProbeRow::p99);

  const bool is_unknown = volume.objection == core::Reason::kUnknownFs;
  if (volume.objection != core::Reason::kNone && !is_unknown) {
    advice.why = std::string(volume.file_system) + ": " +
                 core::Describe(volume.objection).explanation;
    return advice;
  }

  const Gain& gain = advice.rows.front().rate;
  if (!gain.is_significant || gain.ratio.value <= kWorthwhileGain) {
    advice.why = "no mechanism clearly gives small commits more than " +
                 Fixed(kWorthwhileGain, 2) + "x the rate";
    return advice;
  }
  advice.why = "synced commits of " + ReadableSize(kSmallFlushBytes) +
               " reach " + FormatGain(gain) + " the rate";
  if (const double bytes = GainsUpTo(advice.rows, &ProbeRow::rate);
      bytes > kSmallFlushBytes) {
    advice.why += ", and commits gain up to " + ReadableSize(bytes);
  }
  // `auto` finds for itself the size of commit at which the gain ends.
  advice.options =
      best == "zeros" && !is_unknown ? "prewal" : "id=prewal;mode=" + best;
  return advice;
}

}  // namespace prewal::bench
