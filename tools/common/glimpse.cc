#include "tools/common/glimpse.h"

#include <fcntl.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <sstream>

#include "env/core/os/kernel.h"
#include "env/core/report/board.h"
#include "tools/common/open_databases.h"

namespace prewal::tools {
namespace {

template <size_t kBytes>
std::string TextOf(const char (&field)[kBytes]) {
  return {field, strnlen(field, kBytes)};
}

// A mapping could fault under us; a read cannot.
template <typename Part>
bool ReadPart(int fd, uint64_t offset, Part* part) {
  size_t bytes = 0;
  return core::ReadAt(fd, offset, sizeof *part, reinterpret_cast<char*>(part),
                      &bytes) == 0 &&
         bytes == sizeof *part;
}

// A process that is stopped within a change is taken as it is.
bool ReadSlot(int fd, size_t index, core::BoardSlot* slot) {
  const uint64_t offset = offsetof(core::Board, slots) + index * sizeof *slot;
  for (int tries = 0; tries < 10; ++tries) {
    uint64_t revision = 0;
    if (!ReadPart(fd, offset, slot) || !ReadPart(fd, offset, &revision)) {
      return false;
    }
    if (revision == slot->revision && revision % 2 == 0) break;
  }
  return slot->revision != 0;
}

SyncGlimpse Summarize(const core::BoardSyncs& syncs) {
  const uint64_t count = syncs.count;
  if (count == 0) return {};
  std::vector<uint32_t> micros(
      syncs.micros,
      syncs.micros + std::min<uint64_t>(count, core::kRecentSyncs));
  std::sort(micros.begin(), micros.end());
  const uint64_t now_nanos = core::kernel().NowNanos();
  const uint64_t last_nanos = std::min<uint64_t>(syncs.last_nanos, now_nanos);
  return {count,
          micros[micros.size() / 2],
          (now_nanos - last_nanos) / core::kSecondNanos,
          {std::begin(syncs.buckets), std::end(syncs.buckets)}};
}

bool NamesABoard(const std::string& target) {
  return target == std::string("/memfd:") + core::kBoardName + " (deleted)";
}

void ReadBoard(const std::string& link, Glimpse* glimpse) {
  // The number may be a WAL's by now, so it is pinned before it is opened.
  core::ScopedFd pinned;
  if (pinned.Open(link, O_PATH) != 0) return;
  const std::string own_link = "/proc/self/fd/" + std::to_string(pinned.get());
  std::error_code ignored;
  core::ScopedFd file;
  core::BoardHeader header{};
  if (!NamesABoard(std::filesystem::read_symlink(own_link, ignored)) ||
      !std::filesystem::is_regular_file(own_link, ignored) ||
      file.Open(own_link, O_RDONLY | O_NONBLOCK) != 0) {
    return;
  }
  const bool is_whole = ReadPart(file.get(), 0, &header);
  glimpse->is_loaded = true;
  glimpse->version = TextOf(header.version);
  if (!is_whole || header.layout != core::kBoardLayout) {
    glimpse->has_foreign_layout = true;
    return;
  }
  std::istringstream troubles(TextOf(header.troubles));
  for (std::string line; std::getline(troubles, line);) {
    glimpse->troubles.push_back(line);
  }
  for (size_t i = 0; i < header.used_slots && i < core::kBoardSlots; ++i) {
    core::BoardSlot slot{};
    if (!ReadSlot(file.get(), i, &slot)) continue;
    const core::BoardState& state = slot.state;
    const uint64_t active_nanos =
        std::max({state.changed_nanos, slot.presized.last_nanos.load(),
                  slot.plain.last_nanos.load()});
    // A deleted directory's inode may have been given to this one.
    DirectoryGlimpse& known = glimpse->directories[{state.device, state.inode}];
    if (active_nanos < known.active_nanos) continue;
    known = {glimpse->version,          TextOf(state.reason),
             TextOf(state.explanation), active_nanos,
             Summarize(slot.presized),  Summarize(slot.plain)};
  }
}

// An installed library's name ends in its version.
void FindMappedLibrary(pid_t pid, Glimpse* glimpse) {
  std::ifstream maps("/proc/" + std::to_string(pid) + "/maps");
  for (std::string line; std::getline(maps, line);) {
    if (!glimpse->is_loaded) glimpse->is_loaded = false;
    const size_t slash = line.rfind('/');
    if (slash == std::string::npos) continue;
    const std::string name =
        line.substr(slash + 1, line.find(' ', slash) - slash - 1);
    const size_t suffix = name.find(".so");
    if (name.rfind("libprewal", 0) != 0 || suffix == std::string::npos)
      continue;
    glimpse->is_loaded = true;
    if (std::count(name.begin(), name.end(), '.') == 4) {
      glimpse->version = name.substr(std::min(name.size(), suffix + 4));
    }
  }
}

}  // namespace

std::optional<uint32_t> MedianMicros(const SyncGlimpse& earlier,
                                     const SyncGlimpse& now) {
  if (now.count < earlier.count) return now.median_micros;
  std::vector<uint32_t> counts = now.buckets;
  for (size_t i = 0; i < counts.size() && i < earlier.buckets.size(); ++i) {
    counts[i] -= earlier.buckets[i];
  }
  const uint64_t total =
      std::accumulate(counts.begin(), counts.end(), uint64_t{0});
  if (total <= core::kRecentSyncs) return now.median_micros;
  uint64_t rank = total / 2;
  size_t bucket = 0;
  while (rank >= counts[bucket]) rank -= counts[bucket++];
  const uint64_t lowest = core::LowestMicrosOf(bucket);
  return lowest +
         (core::LowestMicrosOf(bucket + 1) - lowest) * rank / counts[bucket];
}

Glimpse TakeGlimpse(pid_t pid) {
  Glimpse glimpse;
  const auto targets = DescriptorTargets(pid);
  FindMappedLibrary(pid, &glimpse);
  // prewal may be built into the program, where only its counters show.
  if (targets.empty() && glimpse.is_loaded == false) glimpse.is_loaded.reset();
  for (const auto& [link, target] : targets) {
    if (NamesABoard(target)) ReadBoard(link, &glimpse);
  }
  glimpse.taken_nanos = core::kernel().NowNanos();
  return glimpse;
}

}  // namespace prewal::tools
