#include "tests/power_cut/workload.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "env/core/os/units.h"

namespace prewal::test {
namespace {

using core::kKiB;
using core::kMiB;

constexpr size_t kKeyDigits = 8;
constexpr uint32_t kMinValueBytes = 100;

template <typename T>
T Pick(std::mt19937_64& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

struct Mix {
  uint32_t min_bytes;
  uint32_t max_bytes;
  uint32_t synced_percent;
};

void AddRun(std::mt19937_64& random, size_t count, const Mix& mix,
            std::vector<Write>* writes) {
  while (count-- > 0) {
    const uint32_t max_bytes =
        random() % 128 == 0 ? kMaxValueBytes : mix.max_bytes;
    Write& write = writes->emplace_back();
    write.value_bytes =
        mix.min_bytes + random() % (max_bytes - mix.min_bytes + 1);
    write.sync = random() % 100 < mix.synced_percent;
  }
}

// Mostly small values, since a crashed database is read a dozen times.
void AddWarmUp(std::mt19937_64& random, std::vector<Write>* writes) {
  const size_t end = writes->size() + 250 + random() % 350;
  while (writes->size() < end) {
    const size_t count = 10 + random() % 50;
    AddRun(random, count,
           {kMinValueBytes, Pick<uint32_t>(random, {100, 400, 400, 2500}),
            Pick<uint32_t>(random, {100, 100, 100, 100, 90, 50, 2})},
           writes);
  }
}

// Around the accident, flushes that span sectors and blocks, and so can tear.
Mix DrawLastMix(std::mt19937_64& random) {
  return {kMinValueBytes,
          Pick<uint32_t>(random, {400, 3000, 8000, 8000, 24000}),
          Pick<uint32_t>(random, {100, 100, 50, 50, 20, 2})};
}

std::string DrawOptions(std::mt19937_64& random) {
  if (random() % 4 != 0) return "";
  const std::string mode =
      Pick(random, {"auto", "zeros", "zeros", "fallocate", "sparse"});
  return "mode=" + mode +
         ";prealloc_bytes=" + Pick(random, {"0", "0", "100K", "1M", "4M"});
}

void DrawEnding(std::mt19937_64& random, Workload* workload) {
  using Target = Workload::Target;
  const bool exits = workload->accident == Accident::kExit;
  // Only an opening that recovers gives prewal anything to do.
  const bool is_opening = random() % 6 == 0 && workload->first > 0 && !exits;
  workload->is_struck_while_opening = is_opening;
  workload->closes = random() % 4 != 0;
  if (IsOfTheDisk(workload->accident)) return;

  workload->signal_delay_nanos =
      1 + random() % (is_opening ? 20'000'000 : 200'000);
  if (is_opening) return;
  workload->target = Pick(random, {Target::kIdleThread, Target::kWriter,
                                   Target::kLoneWriter, Target::kLoneWriter});
  workload->is_destroyed_last = random() % 8 == 0;
  // A Put that interrupts a Put waits for it for ever, on stock too.
  workload->writes_farewell =
      random() % 2 == 0 && exits &&
      (workload->target == Target::kIdleThread || workload->syncs_apart);
}

// Each scene aims the accident at one stage of leaving a WAL to its reader.
void DrawEvents(std::mt19937_64& random, Workload* workload) {
  using Kind = Event::Kind;
  enum class Scene { kAlone, kOpened, kSkipped, kMoving, kMoved, kSwitching };
  // From the accident backwards.
  std::vector<Event> events;
  size_t cue = workload->accident_cue + 1;
  const auto add = [&](Kind kind, size_t min_lead, size_t max_lead) {
    cue -= min_lead + random() % (max_lead - min_lead + 1);
    events.push_back({kind, cue});
  };
  const auto add_reader = [&](size_t min_lead, size_t max_lead) {
    add(Pick(random, {Kind::kOpenWal, Kind::kHoldWal, Kind::kHoldWal,
                      Kind::kOpenCurrent}),
        min_lead, max_lead);
  };
  const Scene scene =
      Pick(random, {Scene::kAlone, Scene::kAlone, Scene::kOpened,
                    Scene::kSkipped, Scene::kMoving, Scene::kMoving,
                    Scene::kMoved, Scene::kMoved, Scene::kSwitching});
  if (scene == Scene::kAlone) return;
  if (scene == Scene::kMoving) add(Kind::kPassTime, 1, 12);
  if (scene == Scene::kMoved) {
    add(Kind::kPassTime, 12, Pick<size_t>(random, {24, 40, 100}));
  }
  if (scene == Scene::kSwitching) add(Kind::kSwitchWal, 1, 3);
  if (scene == Scene::kOpened) {
    add_reader(1, 3);
  } else {
    add_reader(4, 24);
  }
  // The WAL may have moved once already.
  if (scene != Scene::kMoved && random() % 4 == 0) {
    add(Kind::kPassTime, 60, 90);
    add_reader(4, 24);
  }
  std::copy(events.rbegin(), events.rend(), workload->events);
  // Else the WAL is often gone before the scene has played.
  if (random() % 4 != 0) {
    workload->write_buffer_bytes =
        std::max<uint64_t>(workload->write_buffer_bytes, kMiB);
  }
}

void AddBytes(std::mt19937_64& random, uint64_t bytes, const Mix& mix,
              std::vector<Write>* writes) {
  for (uint64_t added = 0; added < bytes; added += writes->back().value_bytes) {
    AddRun(random, 1, mix, writes);
  }
}

// The second WAL prepares a spare, so the third is born padded. Each scene aims
// the accident at one stage of such a WAL. Adds the writes before the accident.
void DrawSuccession(std::mt19937_64& random, bool is_rocksdb,
                    Workload* workload, std::vector<Write>* writes) {
  using Kind = Event::Kind;
  enum class Scene { kSwitching, kEmpty, kYoung, kOutgrown, kRead, kCopied };
  constexpr uint64_t kWalBytes = 280 * kKiB;  // Enough to earn a spare.
  const Scene scene =
      Pick(random,
           {Scene::kSwitching, Scene::kSwitching, Scene::kEmpty, Scene::kYoung,
            Scene::kOutgrown, Scene::kOutgrown, Scene::kRead, Scene::kRead,
            Scene::kRead, is_rocksdb ? Scene::kCopied : Scene::kSwitching,
            is_rocksdb ? Scene::kCopied : Scene::kYoung});
  const Mix mix = {1500, Pick<uint32_t>(random, {2500, 12000}),
                   Pick<uint32_t>(random, {100, 100, 90, 50})};
  Event* event = workload->events;
  const auto add = [&](Kind kind, bool is_alone) {
    *event++ = {kind, writes->size(), is_alone};
  };
  workload->write_buffer_bytes = 16 * kMiB;

  // A WAL that is shorter than the one before leaves its spare half ready.
  const bool shrinks = random() % 3 == 0 && scene != Scene::kOutgrown;
  AddBytes(random, shrinks ? 3 * kWalBytes : kWalBytes, mix, writes);
  for (int wals = !shrinks && random() % 3 == 0 ? 2 : 1; wals > 0; --wals) {
    // LevelDB may drop a request to switch that queues behind a write.
    add(Kind::kSwitchWal, !is_rocksdb);
    AddBytes(random, kWalBytes, mix, writes);
  }
  const bool is_alone = scene == Scene::kEmpty || random() % 2 == 0;
  add(Kind::kSwitchWal, is_alone || !is_rocksdb);
  workload->delays_trim = scene == Scene::kSwitching && random() % 4 != 0;
  if (scene == Scene::kEmpty) {
    // The spare gets its name with this record, which the cut then loses.
    AddRun(random, 1, {1500, 2500, 0}, writes);
    add(Kind::kSyncDirectory, true);
  } else if (scene == Scene::kYoung) {
    AddBytes(random, random() % (2 * kWalBytes), mix, writes);
  } else if (scene == Scene::kOutgrown) {
    AddBytes(random, 3 * kWalBytes / 2 + random() % (kWalBytes / 2), mix,
             writes);
  } else if (scene != Scene::kSwitching) {
    if (!is_alone) AddRun(random, 12 + random() % 12, mix, writes);
    add(scene == Scene::kCopied
            ? Kind::kCheckpoint
            : Pick(random, {Kind::kOpenWal, Kind::kHoldWal, Kind::kHoldWal,
                            Kind::kOpenCurrent}),
        is_alone || scene == Scene::kCopied);
    AddRun(random, random() % 12, mix, writes);
    if (random() % 2 == 0) add(Kind::kPassTime, false);
    AddRun(random, random() % 6, mix, writes);
  }
}

// A child lacks the engine's threads, so it can neither flush nor close, and
// none of them may be at work when it is born.
void DrawFork(std::mt19937_64& random, Workload* workload) {
  const bool switches = std::any_of(
      std::begin(workload->events), std::end(workload->events),
      [](const Event& event) { return event.kind == Event::Kind::kSwitchWal; });
  if (random() % 4 != 0 || workload->accident != Accident::kPowerCut ||
      workload->first > 0 || switches) {
    return;
  }
  workload->fork_cue =
      workload->accident_cue - random() % Pick<size_t>(random, {4, 16, 100});
  workload->write_buffer_bytes = 16 * kMiB;
  workload->closes = false;
}

std::string Noise(size_t bytes) {
  std::string noise(bytes, '\0');
  uint64_t state = 1;
  for (char& byte : noise) {
    state = state * 6364136223846793005 + 1442695040888963407;
    byte = static_cast<char>(state >> 56 | 32);
  }
  return noise;
}

}  // namespace

std::string KeyOf(size_t index) {
  const std::string digits = std::to_string(index);
  return std::string(kKeyDigits - digits.size(), '0') + digits;
}

size_t IndexOf(std::string_view key) {
  size_t index = 0;
  const char* const end = key.data() + key.size();
  return key.size() == kKeyDigits &&
                 std::from_chars(key.data(), end, index).ptr == end
             ? index
             : SIZE_MAX;
}

std::string_view ValueOf(size_t index, const Write& write) {
  // Never destroyed: writers use it while the process exits.
  static const auto* const noise = new std::string(Noise(2 * kMaxValueBytes));
  return {noise->data() + index * 61 % kMaxValueBytes, write.value_bytes};
}

Workload Workload::Draw(std::mt19937_64& random, Accident accident,
                        bool is_rocksdb, std::vector<Write>* writes) {
  Workload workload;
  workload.accident = accident;
  workload.first = writes->size();
  DrawOptions(random).copy(workload.prewal_options,
                           sizeof workload.prewal_options - 1);
  workload.write_buffer_bytes =
      Pick(random, {64 * kKiB, 128 * kKiB, 256 * kKiB, 256 * kKiB, 512 * kKiB});
  workload.allow_fallocate = random() % 4 != 0;
  workload.syncs_apart = random() % 4 == 0 && is_rocksdb;
  workload.tracks_wals = random() % 3 == 0 && is_rocksdb;
  DrawEnding(random, &workload);

  workload.is_succession = random() % 3 == 0 && IsOfTheDisk(accident) &&
                           !workload.is_struck_while_opening;
  if (workload.is_succession) {
    // `auto` makes no spare if it happens to measure no gain.
    if (random() % 2 == 0) {
      constexpr char kZeros[] = "mode=zeros";
      std::copy(std::begin(kZeros), std::end(kZeros), workload.prewal_options);
    }
    DrawSuccession(random, is_rocksdb, &workload, writes);
  } else {
    AddWarmUp(random, writes);
  }
  if (random() % 32 == 0 && !workload.is_succession) {
    // More than may be unsynced in a padded WAL.
    workload.write_buffer_bytes = 16 * kMiB;
    AddRun(random, 36, {60 * kKiB, kMaxValueBytes, 0}, writes);
  }
  Mix last_mix = DrawLastMix(random);
  if (!workload.is_succession) AddRun(random, random() % 16, last_mix, writes);
  workload.accident_cue = writes->size();
  if (workload.writes_farewell) {
    last_mix.synced_percent = 100;
  } else if (!IsOfTheDisk(accident) && random() % 3 != 0) {
    last_mix.synced_percent = 0;  // Else a signal nearly always meets a sync.
  }
  const bool ends_soon = IsOfTheDisk(accident) && random() % 8 == 0;
  AddRun(random, ends_soon ? 1 : 64, last_mix, writes);
  workload.farewell = writes->size();
  AddRun(random, 1, {kMinValueBytes, 400, 0}, writes);

  if (!workload.is_succession) DrawEvents(random, &workload);
  DrawFork(random, &workload);
  return workload;
}

std::string Workload::ToString() const {
  std::ostringstream text;
  text << "options '" << prewal_options << "', write buffer "
       << write_buffer_bytes << (allow_fallocate ? "" : ", no fallocate")
       << (syncs_apart ? ", SyncWAL" : "")
       << (tracks_wals ? ", tracked WALs" : "") << ", first write " << first;
  for (const Event& event : events) {
    constexpr const char* kKinds[] = {
        "a reader", "a holder",         "CURRENT opened", "time passes",
        "a switch", "a directory sync", "a checkpoint"};
    if (event.cue == SIZE_MAX) break;
    text << ", " << kKinds[static_cast<int>(event.kind)] << " at " << event.cue
         << (event.is_alone ? " alone" : "");
  }
  if (delays_trim) text << ", a late trim";
  if (fork_cue != SIZE_MAX) text << ", a fork at " << fork_cue;
  text << ", accident at "
       << (is_struck_while_opening ? "the opening"
                                   : std::to_string(accident_cue));
  if (!IsOfTheDisk(accident)) {
    constexpr const char* kTargets[] = {"an idle thread", "a writer",
                                        "a lone writer"};
    text << " in " << kTargets[static_cast<int>(target)];
  }
  if (writes_farewell) text << ", a destructor writes " << farewell;
  return text.str();
}

}  // namespace prewal::test
