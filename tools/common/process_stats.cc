#include "tools/common/process_stats.h"

#include <fcntl.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "env/core/os/kernel.h"
#include "env/core/os/paths.h"
#include "env/core/report/board.h"
#include "tools/common/open_databases.h"

namespace prewal::tools {
namespace {

template <size_t kBytes>
std::string FieldText(const char (&field)[kBytes]) {
  return {field, strnlen(field, kBytes)};
}

// The board is read and not mapped, since a mapping could fault under us.
template <typename Part>
bool ReadPart(int fd, uint64_t offset, Part* part) {
  return core::ReadExactlyAt(fd, offset, sizeof *part,
                             reinterpret_cast<char*>(part)) == 0;
}

bool NamesABoard(const std::string& target) {
  return target ==
         std::string("/memfd:") + core::kBoardName + core::kDeletedSuffix;
}

// The descriptor's number may be a WAL's by now, and to open that would end its
// pre-sizing. So the file is pinned and checked first.
bool OpenBoard(const std::string& link, core::ScopedFd* file) {
  core::ScopedFd pinned;
  if (pinned.Open(link, O_PATH) != 0) return false;
  const std::string own_link = core::ProcFdPath(pinned.get());
  std::error_code ignored;
  return NamesABoard(core::TargetOfLink(own_link)) &&
         std::filesystem::is_regular_file(own_link, ignored) &&
         file->Open(own_link, O_RDONLY | O_NONBLOCK) == 0;
}

void PutInWords(const core::BoardHeader& header, BlockCopy* copy) {
  const core::DirectoryState state = copy->block.state;
  const auto& words = header.reasons[state.reason % core::kMaxReasons];
  copy->version = FieldText(header.version);
  copy->reason = FieldText(words.name);
  copy->explanation = FieldText(words.explanation);
  if (state.cause != 0)
    copy->explanation += ": " + core::ErrnoText(state.cause);
}

void ReadBoard(int fd, ProcessStats* stats) {
  core::BoardHeader header{};
  const bool is_whole = ReadPart(fd, 0, &header);
  stats->is_loaded = true;
  stats->version = FieldText(header.version);
  if (!is_whole || header.layout != core::kBoardLayout) {
    stats->has_foreign_layout = true;
    return;
  }
  std::istringstream warnings(FieldText(header.warnings));
  for (std::string line; std::getline(warnings, line);) {
    stats->warnings.push_back(line);
  }
  for (size_t i = 0; i < header.used_slots && i < core::kBoardSlots; ++i) {
    BlockCopy copy;
    if (!ReadPart(fd, sizeof header + i * sizeof copy.block, &copy.block))
      break;
    PutInWords(header, &copy);
    // A deleted directory's inode may have been given to another.
    const core::FileId id(copy.block.device, copy.block.inode);
    const BlockCopy* known = stats->Find(id);
    if (known == nullptr || copy.active_nanos() >= known->active_nanos()) {
      stats->directories[id] = copy;
    }
  }
}

// An installed library's name ends in its version.
void FindMappedLibrary(pid_t pid, ProcessStats* stats) {
  std::ifstream maps(ProcPath(pid, "maps"));
  for (std::string line; std::getline(maps, line);) {
    if (!stats->is_loaded) stats->is_loaded = false;
    const size_t slash = line.rfind('/');
    if (slash == std::string::npos) continue;
    const std::string name =
        line.substr(slash + 1, line.find(' ', slash) - slash - 1);
    const size_t suffix = name.find(".so");
    if (name.rfind("libprewal", 0) != 0 || suffix == std::string::npos) {
      continue;
    }
    stats->is_loaded = true;
    if (std::count(name.begin(), name.end(), '.') == 4) {
      stats->version = name.substr(std::min(name.size(), suffix + 4));
    }
  }
}

}  // namespace

uint64_t BlockCopy::active_nanos() const {
  return std::max<uint64_t>(
      {block.changed_nanos, block.presized.last_nanos, block.plain.last_nanos});
}

const BlockCopy* ProcessStats::Find(const core::FileId& directory) const {
  const auto found = directories.find(directory);
  return found != directories.end() ? &found->second : nullptr;
}

ProcessStats ReadProcessStats(pid_t pid) {
  ProcessStats stats;
  const auto targets = DescriptorTargets(pid);
  FindMappedLibrary(pid, &stats);
  // prewal may be built into the program, where only its board shows it.
  if (targets.empty() && stats.is_loaded == false) stats.is_loaded.reset();
  for (const auto& [link, target] : targets) {
    core::ScopedFd board;
    if (NamesABoard(target) && OpenBoard(link, &board)) {
      ReadBoard(board.get(), &stats);
    }
  }
  stats.taken_nanos = core::kernel().NowNanos();
  return stats;
}

std::optional<uint64_t> MedianMicros(const core::SyncTimes& earlier,
                                     const core::SyncTimes& now) {
  constexpr uint64_t kRecent = core::SyncTimes::kRecent;
  if (now.count == 0) return std::nullopt;
  if (now.count > earlier.count && now.count - earlier.count > kRecent) {
    // Within its bucket, the syncs are taken to be spread evenly.
    using Buckets = decltype(now.all);
    uint64_t rank = (now.count - earlier.count) / 2;
    for (size_t i = 0; i < Buckets::kBuckets; ++i) {
      const uint64_t count = now.all.buckets[i] - earlier.all.buckets[i];
      const uint64_t width = Buckets::LowestOf(i + 1) - Buckets::LowestOf(i);
      if (rank < count) return Buckets::LowestOf(i) + width * rank / count;
      rank -= count;
    }
  }
  std::vector<uint32_t> micros(
      now.recent, now.recent + std::min<uint64_t>(now.count, kRecent));
  std::sort(micros.begin(), micros.end());
  return micros[micros.size() / 2];
}

}  // namespace prewal::tools
