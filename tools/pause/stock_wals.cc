#include "tools/pause/stock_wals.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

#include "env/core/crashed/leftover.h"
#include "env/core/format/log_format.h"
#include "env/core/format/log_scan.h"
#include "env/core/os/paths.h"
#include "tools/common/failure.h"
#include "tools/common/in_use.h"
#include "tools/common/open_databases.h"
#include "tools/common/process_stats.h"

namespace prewal::tools {
namespace {

constexpr std::chrono::milliseconds kLookInterval(10);

// This gives the writer two seconds, in which it may have to move its WAL.
constexpr int kMaxLooksAtCounters = 200;

// A writer looks for a pause whenever its directory is opened.
void AlertWriter(int directory_fd, const std::string& shown) {
  Check(core::ScopedFd().Open(core::ProcFdPath(directory_fd), O_RDONLY), "open",
        shown);
}

// Waits a while for the writer's statistics to say that its WAL has neither
// padding nor a skip. Returns whether they do.
bool SettlesAsPlain(int directory_fd, const std::string& shown, pid_t writer) {
  struct stat directory {};
  Check(core::StatOf(directory_fd, &directory), "examine", shown);
  for (int look = 0; look < kMaxLooksAtCounters; ++look) {
    AlertWriter(directory_fd, shown);
    const ProcessStats stats = ReadProcessStats(writer);
    const BlockCopy* copy = stats.Find(core::IdOf(directory));
    if (copy == nullptr) return false;
    const auto is = [&](core::Reason reason) {
      return copy->reason == core::Describe(reason).name;
    };
    if (is(core::Reason::kCannotMove) || is(core::Reason::kIoError))
      return false;
    if (std::none_of(std::begin(core::kReasonsWhilePadded),
                     std::end(core::kReasonsWhilePadded), is)) {
      return true;
    }
    std::this_thread::sleep_for(kLookInterval);
  }
  return false;
}

// Padding and a skip both hold a blank block, whereas each block of a stock WAL
// starts with a header.
bool HasBlankBlock(int fd, const std::string& path) {
  for (uint64_t offset = 0;; offset += core::kBlockBytes) {
    uint64_t start = 0;
    size_t read_bytes = 0;
    Check(core::ReadAt(fd, offset, sizeof start,
                       reinterpret_cast<char*>(&start), &read_bytes),
          "read", path);
    if (read_bytes < sizeof start) return false;
    if (start == 0) return true;
  }
}

// An engine that maps its WAL preallocates it too, so its zeros are not ours.
bool IsWrittenThroughAMapping(const struct stat& status,
                              const std::string& path) {
  const std::string name(core::NameOf(path));
  const std::string inode = " " + std::to_string(status.st_ino) + " ";
  for (const OpenDatabase& database : FindOpenDatabases()) {
    std::ifstream maps(ProcPath(database.pid, "maps"));
    for (std::string line; std::getline(maps, line);) {
      const auto has = [&](const std::string& part) {
        return line.find(part) != std::string::npos;
      };
      if (has(" rw-s ") && has(inode) && has("/" + name)) return true;
    }
  }
  return false;
}

// Opens the WAL, and waits until it has no blank block. Returns false if it has
// zeros that no writer will remove.
bool AwaitStockWal(const std::string& path, const std::string& shown) {
  for (;;) {
    core::ScopedFd pin;
    const core::Errno error = pin.Open(path, O_PATH | O_NOFOLLOW);
    if (error == ENOENT) return true;
    struct stat opened {};
    Check(error != 0 ? error : core::StatOf(pin.get(), &opened), "examine",
          shown);
    if (!S_ISREG(opened.st_mode)) return true;
    core::ScopedFd wal;
    Check(wal.Open(core::ProcFdPath(pin.get()), O_RDONLY), "open", shown);
    if (!HasBlankBlock(wal.get(), shown) ||
        IsWrittenThroughAMapping(opened, path)) {
      return true;
    }
    // If the WAL moves to another file, the outer loop opens that one.
    for (bool has_writer = true; core::IsNameOf(path, core::IdOf(opened));) {
      if (!HasBlankBlock(wal.get(), shown)) return true;
      if (!has_writer) return false;
      has_writer = FindWriters(wal.get()) != Writers::kNone;
      std::this_thread::sleep_for(kLookInterval);
    }
  }
}

}  // namespace

std::vector<std::string> AwaitStockWals(int directory_fd,
                                        const std::string& shown,
                                        std::optional<pid_t> writer) {
  const bool is_plain = writer && SettlesAsPlain(directory_fd, shown, *writer);
  std::vector<std::string> paths;
  Check(core::ListWals(core::ProcFdPath(directory_fd), &paths), "list", shown);
  std::vector<std::string> leftovers;
  for (const std::string& path : paths) {
    // The statistics cover only the newest WAL, and a crash may have left an
    // older one padded.
    struct stat status {};
    if (is_plain && lstat(path.c_str(), &status) == 0 &&
        !core::MayBeMarked(status.st_size)) {
      continue;
    }
    const std::string shown_path = (shown + "/").append(core::NameOf(path));
    if (!AwaitStockWal(path, shown_path)) leftovers.push_back(shown_path);
  }
  return leftovers;
}

}  // namespace prewal::tools
