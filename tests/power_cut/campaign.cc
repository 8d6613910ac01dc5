#include "tests/power_cut/campaign.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "env/core/os/paths.h"
#include "env/core/os/units.h"
#include "tests/power_cut/writer.h"

namespace prewal::test {
namespace {

constexpr int kKilled = 128 + SIGKILL;

// A database with more is given up, which keeps reading it cheap.
constexpr size_t kMaxEarlierWrites = 1200;
static_assert(kMaxEarlierWrites + Workload::kMaxWrites <= Ledger::kMaxWrites);

bool IsExt4(const std::string& path) {
  struct statfs volume {};
  return statfs(path.c_str(), &volume) == 0 &&
         volume.f_type == EXT4_SUPER_MAGIC;
}

// Whether its extents need a tree outside an ext4 inode.
bool IsFragmented(const std::string& path) {
  constexpr uint32_t kExtentsInInode = 4;
  core::ScopedFd file;
  fiemap extents{};
  extents.fm_length = FIEMAP_MAX_OFFSET;
  return file.Open(path, O_RDONLY) == 0 &&
         ioctl(file.get(), FS_IOC_FIEMAP, &extents) == 0 &&
         extents.fm_mapped_extents > kExtentsInInode;
}

// What the next writer finds must last, and nothing else is owed any longer.
void CarryOver(const Recovery& recovery, std::vector<Write>* writes) {
  if (!recovery.refusal.empty()) return writes->clear();
  for (size_t i = 0; i < writes->size(); ++i) {
    Write& write = (*writes)[i];
    write.was_recovered = recovery.writes[i] == Recovery::kPresent;
    if (!write.was_recovered) write.acknowledged = 0;
  }
}

}  // namespace

Campaign::Campaign(const Route& route, Accident accident, RealVolume* volume,
                   uint64_t seed)
    : route_(route),
      volume_(volume),
      directory_((volume != nullptr ? volume->path() : disk_scratch_.path()) +
                 "/db"),
      opener_(route, ledger_path_),
      round_seeds_(seed) {
  aftermath_.engine = route.engine;
  aftermath_.accident = accident;
  aftermath_.is_on_ext4 = IsExt4(core::ParentOf(directory_));
  aftermath_.lacks_journal = volume != nullptr && !volume->has_journal();
}

void Campaign::StartAfresh() {
  aftermath_.writes.clear();
  if (volume_ == nullptr) {
    std::filesystem::remove_all(directory_);
  } else if (std::filesystem::exists(directory_)) {
    volume_->Remove(directory_);
  }
}

FaultPlan Campaign::DrawFaults(std::mt19937_64& random) const {
  // About what it takes to open a database, to move a WAL, or to make a few
  // commits.
  const Workload& workload = ledger_->workload;
  uint64_t flushes = 6;
  for (const Event& event : workload.events) {
    if (!event.IsOutsiders() && event.cue + 12 > workload.accident_cue) {
      flushes = event.kind == Event::Kind::kSyncDirectory ? 4 : 12;
    }
  }
  if (workload.is_struck_while_opening) flushes = 24;
  FaultPlan plan;
  if (aftermath_.accident == Accident::kPowerCut) {
    plan.cut_at_flush = 1 + random() % flushes;
  } else {
    plan.fail_at_write = 1 + random() % (2 * flushes);
    plan.failed_writes = random() % 4 == 0 ? core::kNever : 1 + random() % 2;
  }
  return plan;
}

Campaign::Ending Campaign::RunWriter(const FaultPlan& faults,
                                     Outsider* outsider) {
  std::vector<Write>& writes = aftermath_.writes;
  std::copy(writes.begin(), writes.end(), ledger_->writes);
  ledger_->is_accident_due = false;
  ledger_->finished_events = 0;
  ledger_->spare = {};
  ledger_->checkpoint_began = 0;

  std::vector<std::string> command =
      route_.Program(route_.kind == Route::Kind::kPreload);
  command.insert(command.end(),
                 {ledger_path_, "write", directory_,
                  route_.kind == Route::Kind::kPlugin ? "plugin" : "plain"});
  Subprocess writer(command, {std::string("PREWAL_OPTIONS=") +
                              ledger_->workload.prewal_options});
  Ending ending;
  while (const auto line = writer.ReadLine()) {
    if (*line == kOutsiderCue) {
      outsider->Visit(ledger_->workload.events[ledger_->finished_events].kind);
      ++ledger_->finished_events;
    } else if (*line == kAccidentCue) {
      outsider->NoteFeeding();
      if (volume_ != nullptr) volume_->disk().Plan(faults);
      ledger_->is_accident_due = true;
    } else {
      ending.complaints += *line + "\n";
    }
  }
  ending.exit_code = writer.Wait();
  outsider->Leave();
  std::copy_n(ledger_->writes, writes.size(), writes.begin());
  return ending;
}

void Campaign::CountWrites() {
  const Workload& workload = ledger_->workload;
  uint64_t bytes = 0;
  bool has_child_written = false;
  for (size_t i = workload.first; i <= workload.farewell; ++i) {
    const Write& write = aftermath_.writes[i];
    if (write.acknowledged == 0) continue;
    ++tally_.acknowledged_writes;
    tally_.synced_writes += write.sync;
    bytes += write.value_bytes;
    has_child_written = i >= workload.fork_cue;
  }
  tally_.interrupted +=
      aftermath_.writes[workload.farewell - 1].acknowledged == 0;
  tally_.reopened += workload.first > 0;
  tally_.tracked += workload.tracks_wals;
  tally_.forked += has_child_written;
  tally_.switched += bytes > workload.write_buffer_bytes;
}

void Campaign::CountSuccession() {
  using Visit = SpareWitness::Visit;
  const SpareWitness& spare = ledger_->spare;
  const auto count = [&](Stage stage, bool is_met) {
    if (is_met) ++tally_.stages[stage];
  };
  bool has_padding = false;
  bool has_old_padding = false;
  for (const CrashedWal& wal : aftermath_.wals) {
    has_old_padding |= has_padding && !wal.writes.empty();
    has_padding |= wal.scan.marked && !wal.writes.empty();
    if (!spare.Recognizes(directory_ + "/" + wal.name)) continue;
    count(Stage::kBorn, true);
    count(Stage::kBornEmpty, wal.scan.marked && wal.scan.records == 0);
    count(Stage::kBornTracked, aftermath_.tracks_wals);
    count(Stage::kHalfReady, spare.was_half_ready());
    count(Stage::kOutgrown,
          wal.scan.skips == 0 && wal.scan.record_end > spare.size_bytes());
  }
  count(Stage::kOldPadding, has_old_padding);
  count(Stage::kReadEmpty, spare.reader() == Visit::kWhileEmpty);
  count(Stage::kReadLater, spare.reader() == Visit::kLater);
  if (ledger_->checkpoint_began == 0) return;
  count(Stage::kCopiedEmpty, spare.checkpoint() == Visit::kWhileEmpty);
  count(Stage::kCopiedLater, spare.checkpoint() == Visit::kLater);
}

std::string Campaign::JudgeEnding(const Ending& ending, bool disk_failed) {
  const std::string story = "exit code " + std::to_string(ending.exit_code) +
                            "\n" + ending.complaints;
  if (!ledger_->is_accident_due) {
    return "the writer ended before the accident, with " + story;
  }
  if (aftermath_.accident == Accident::kExit) {
    // Stock does both, so only the control can tell whose doing they are.
    tally_.hung += ending.exit_code == kKilled;
    tally_.crashed += ending.exit_code != kKilled && ending.exit_code != 0;
    return "";
  }
  const int due_code = aftermath_.accident == Accident::kKill ? kKilled : 0;
  if (ending.exit_code == due_code && ending.complaints.empty()) return "";
  if (ending.exit_code == kKilled) return "the writer hung, with " + story;
  return disk_failed ? "" : "the writer failed on a sound disk, with " + story;
}

std::string Campaign::Examine() {
  Snapshot snapshot(directory_);
  std::string wals_text;
  bool is_marked = false;
  bool is_torn = false;
  bool is_discarded = false;
  bool is_fragmented = false;
  aftermath_.wals.clear();
  for (const auto& [name, bytes] : snapshot.wals()) {
    const CrashedWal& wal = aftermath_.wals.emplace_back(name, bytes);
    wals_text += "  " + wal.ToString() + "\n";
    is_marked |= wal.scan.marked;
    is_torn |= wal.scan.marked && wal.IsDamaged();
    is_fragmented |= IsFragmented(directory_ + "/" + name);
    is_discarded |= aftermath_.lacks_journal &&
                    volume_->HasDiscardedExtentsOf(directory_ + "/" + name);
  }
  tally_.marked += is_marked;
  tally_.torn += is_torn;
  const bool is_stale = HasStaleRecords(aftermath_);
  tally_.stale += is_stale;
  tally_.fragmented += is_fragmented;
  tally_.discarded += is_discarded;

  std::string violations = JudgeWals(aftermath_);
  if (!violations.empty()) violations += "\n";
  std::set<size_t> lost;
  const std::vector<Opening> openings = opener_.OpenInEveryWay(&snapshot);
  for (const Opening& opening : openings) {
    const Judgement judgement = JudgeOpening(aftermath_, opening);
    Tally::Openings& count = tally_.openings[{opening.way, opening.strictness}];
    count.refused += !opening.recovery.refusal.empty();
    count.gaps += judgement.has_gap;
    count.losses += !judgement.lost.empty();
    lost.insert(judgement.lost.begin(), judgement.lost.end());
    if (judgement.violation.empty()) continue;
    violations += NameOf(opening.way, opening.strictness) + ": " +
                  judgement.violation + "\n";
  }
  tally_.lost_writes += lost.size();
  CarryOver(openings.front().recovery, &aftermath_.writes);
  // Stock suffers both as well: see "Kernels" in docs/durability.md. What they
  // lose still counts, and fails scripts/soak.
  const bool is_file_systems_fault =
      is_discarded || (aftermath_.lacks_journal &&
                       !std::filesystem::exists(directory_ + "/CURRENT"));
  if (is_stale || is_file_systems_fault) aftermath_.writes.clear();
  if (violations.empty() || is_file_systems_fault) return "";
  return violations + wals_text;
}

// No write raced with it, so it must open in every way, with all earlier ones.
std::string Campaign::ExamineCheckpoint() {
  const std::string path = CheckpointOf(directory_);
  std::string violations;
  // In the other cases, stock may lose its files too.
  if (ledger_->checkpoint_began != 0 && !aftermath_.lacks_journal &&
      aftermath_.accident == Accident::kPowerCut) {
    Snapshot snapshot(path);
    // An older WAL is a hard link, whose trim the cut may have undone.
    if (!snapshot.wals().empty()) {
      const auto& [name, bytes] = snapshot.wals().back();
      const CrashedWal wal(name, bytes);
      if (wal.scan.file_bytes != wal.scan.record_end) {
        violations += "the checkpoint has " + wal.ToString() + "\n";
      }
    }
    for (const Opening& opening : opener_.OpenInEveryWay(&snapshot)) {
      const Recovery& recovery = opening.recovery;
      std::string flaw = recovery.refusal + recovery.defect;
      for (size_t i = 0; i < aftermath_.writes.size() && flaw.empty(); ++i) {
        const uint32_t acknowledged = aftermath_.writes[i].acknowledged;
        if (acknowledged != 0 && acknowledged < ledger_->checkpoint_began &&
            recovery.writes[i] != Recovery::kPresent) {
          flaw = "it lacks " + KeyOf(i);
        }
      }
      if (flaw.empty()) continue;
      violations += "the checkpoint, " +
                    NameOf(opening.way, opening.strictness) + ": " + flaw +
                    "\n";
    }
  }
  for (const std::string& left : {path, path + ".tmp"}) {
    if (volume_ != nullptr && std::filesystem::exists(left)) {
      volume_->Remove(left);
    }
  }
  return violations;
}

void Campaign::KeepEvidence() const {
  const char* parent = std::getenv("PREWAL_EVIDENCE_DIR");
  if (parent == nullptr) return;
  const std::string copy =
      std::string(parent) + "/round-" + std::to_string(tally_.rounds);
  std::filesystem::create_directories(copy);
  std::filesystem::copy(directory_, copy);
  if (volume_ == nullptr) return;
  Subprocess({"dd", "if=" + volume_->disk().path(), "of=" + copy + ".img",
              "bs=64K", "conv=sparse"})
      .Wait();
}

void Campaign::RunRound() {
  // However one round goes, the next draws the same.
  std::mt19937_64 random(round_seeds_());
  const size_t earlier_writes = aftermath_.writes.size();
  if (random() % 2 == 0 || earlier_writes == 0 ||
      earlier_writes > kMaxEarlierWrites) {
    StartAfresh();
    aftermath_.tracks_wals = false;
  }
  ledger_->workload = Workload::Draw(random, aftermath_.accident,
                                     route_.engine == Route::Engine::kRocksDb,
                                     &aftermath_.writes);
  // A database keeps its tracking. If the accident came before the MANIFEST had
  // dropped that, a read-only open without it would crash stock RocksDB 7.8.
  if (aftermath_.tracks_wals) ledger_->workload.tracks_wals = true;
  SCOPED_TRACE("round " + std::to_string(++tally_.rounds) + ": " +
               ledger_->workload.ToString());
  aftermath_.tracks_wals = ledger_->workload.tracks_wals;

  Outsider outsider(directory_);
  const Ending ending = RunWriter(DrawFaults(random), &outsider);
  const bool disk_failed = volume_ != nullptr && volume_->PowerCycle(random());
  CountWrites();
  std::string violations = JudgeEnding(ending, disk_failed);
  violations += ExamineCheckpoint();
  violations += Examine();
  CountSuccession();
  for (const Stage stage : outsider.StagesOf(aftermath_.wals)) {
    ++tally_.stages[stage];
  }
  if (violations.empty()) return;
  ADD_FAILURE() << violations << "The writer's exit code was "
                << ending.exit_code << ".\n"
                << ending.complaints
                << (volume_ != nullptr ? volume_->repairs() : "");
  ++tally_.violations;
  KeepEvidence();
  aftermath_.writes.clear();
}

}  // namespace prewal::test
