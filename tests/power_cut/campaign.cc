#include "tests/power_cut/campaign.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "env/core/crashed/leftover.h"
#include "env/core/os/units.h"

namespace prewal::test {
namespace {

// About what it takes to open a database.
constexpr uint64_t kOpeningFlushes = 24;

// One round in so many begins a new database, which keeps reading it cheap.
constexpr uint64_t kRoundsPerDatabase = 4;

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tally& tally) {
  return out << "rounds=" << tally.rounds
             << " interrupted=" << tally.interrupted
             << " reopened=" << tally.reopened
             << " outside_opens=" << tally.outside_opens
             << " marked=" << tally.marked << " torn=" << tally.torn
             << " stock_gaps=" << tally.stock_gaps
             << " acknowledged=" << tally.acknowledged
             << " losses=" << tally.losses
             << " violations=" << tally.violations;
}

Campaign::Campaign(const Route& route, const std::string& directory,
                   uint64_t seed)
    : route_(route), directory_(directory + "/db"), random_(seed) {}

Campaign::Campaign(const Route& route, RealVolume* volume, Accident accident,
                   uint64_t seed)
    : route_(route),
      volume_(volume),
      accident_(accident),
      directory_(volume->path() + "/db"),
      random_(seed) {}

FaultPlan Campaign::DrawFaults(const Workload& workload) {
  const uint64_t syncs =
      std::count_if(workload.writes.begin(), workload.writes.end(),
                    [](const Workload::Write& write) { return write.sync; });
  // A sync takes one flush in a tail, and two in a growing file.
  const uint64_t flushes = kOpeningFlushes + syncs * (2 + random_() % 3) / 2;
  FaultPlan plan;
  if (accident_ == Accident::kPowerCut) {
    // Mostly spare the opening, which would otherwise take half of the cuts.
    const uint64_t first = random_() % 4 == 0 ? 1 : kOpeningFlushes;
    plan.cut_at_flush = first + random_() % (flushes + 1 - first);
  } else {
    plan.fail_at_write = 1 + random_() % (2 * flushes);
    plan.failed_writes = random_() % 4 == 0 ? core::kNever : 1 + random_() % 2;
  }
  return plan;
}

size_t Campaign::DrawKillPoint(const Workload& workload) {
  const auto& writes = workload.writes;
  if (random_() % 2 == 0) return random_() % (writes.size() + 1);
  // Only a long write is likely to be torn by a signal.
  return 1 +
         std::max_element(writes.begin(), writes.end(),
                          [](const auto& left, const auto& right) {
                            return left.value_bytes < right.value_bytes;
                          }) -
         writes.begin();
}

void Campaign::OpenAsOutsider() {
  // The writer may delete the WAL meanwhile, or the disk may be gone.
  std::vector<std::string> wals;
  if (core::ListWals(directory_, &wals) == 0 && !wals.empty() &&
      core::ScopedFd().Open(wals.back(), O_RDONLY) == 0) {
    ++tally_.outside_opens;
  }
}

Campaign::Outcome Campaign::RunWriter(const Workload& workload) {
  // A step is the opening, or a write.
  const size_t steps = 1 + workload.writes.size();
  const size_t outsider_step = 1 + random_() % (2 * steps);
  const size_t kill_step =
      accident_ == Accident::kKill ? DrawKillPoint(workload) : core::kNever;
  // About as long as that step takes.
  const uint64_t step_micros =
      kill_step > 0 && kill_step < steps
          ? 300 + workload.writes[kill_step - 1].value_bytes / 300
          : 40000;
  const useconds_t kill_delay_micros = random_() % step_micros;

  Subprocess writer(route_.WriterCommand(directory_, workload));

  Outcome outcome;
  size_t done_steps = 0;
  while (true) {
    if (done_steps == outsider_step) OpenAsOutsider();
    if (done_steps == kill_step) {
      usleep(kill_delay_micros);
      kill(writer.pid(), SIGKILL);
    }
    const auto line = writer.ReadLine();
    if (!line) break;
    if (*line != (done_steps == 0 ? "opened" : "ok")) {
      outcome.complaints += *line + "\n";
    } else if (++done_steps > 1 && (accident_ == Accident::kKill ||
                                    workload.writes.at(done_steps - 2).sync)) {
      // A sync vouches for all writes before it.
      promised_keys_ = workload.first_key + done_steps - 1;
      ++tally_.acknowledged;
    }
  }
  const int exit_code = writer.Wait();
  if (exit_code != 0 && exit_code != 128 + SIGKILL) {
    outcome.complaints += "exit code " + std::to_string(exit_code);
  }
  outcome.has_finished = done_steps == steps;
  return outcome;
}

void Campaign::StartAfresh() {
  next_key_ = promised_keys_ = 0;
  if (volume_ == nullptr) {
    std::filesystem::remove_all(directory_);
  } else if (std::filesystem::exists(directory_)) {
    volume_->Remove(directory_);
  }
}

void Campaign::RunRound() {
  if (random_() % kRoundsPerDatabase == 0 || next_key_ == 0) StartAfresh();
  Workload workload = Workload::Draw(random_);
  workload.first_key = next_key_;
  SCOPED_TRACE("round " + std::to_string(++tally_.rounds) + ": " +
               testing::PrintToString(workload.ToWords()));

  if (volume_ != nullptr) volume_->disk().Plan(DrawFaults(workload));
  const Outcome outcome = RunWriter(workload);
  const bool disk_failed = volume_ != nullptr && volume_->PowerCycle(random_());

  Findings findings = Examine(route_, directory_, accident_, promised_keys_);
  if (!disk_failed && !outcome.complaints.empty()) {
    findings.violations.push_back("the writer failed on a sound disk: " +
                                  outcome.complaints);
  }
  for (const std::string& violation : findings.violations) {
    ADD_FAILURE() << violation << "\n" << outcome.complaints;
  }
  tally_.interrupted += !outcome.has_finished;
  tally_.reopened += next_key_ != 0;
  tally_.marked += findings.has_marked_wal;
  tally_.torn += findings.has_torn_wal;
  tally_.stock_gaps += findings.has_stock_gap;
  tally_.losses += findings.has_loss;
  tally_.violations += !findings.violations.empty();
  next_key_ = findings.next_key;
}

}  // namespace prewal::test
