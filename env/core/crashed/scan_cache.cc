#include "env/core/crashed/scan_cache.h"

#include <chrono>
#include <deque>
#include <thread>
#include <tuple>
#include <utility>

#include "env/core/os/process.h"
#include "env/core/report/directory.h"

namespace prewal::core {
namespace {

using std::chrono::nanoseconds;

constexpr size_t kMaxScans = 1024;

// A file's identity, size and change time, and the log number in its name.
using FileVersion =
    std::tuple<FileId, off_t, nanoseconds, std::optional<uint64_t>>;

// Newest first.
std::deque<std::pair<FileVersion, LogScan>>& Scans()
    PREWAL_REQUIRES(table_mutex) {
  static auto* const scans = new std::deque<std::pair<FileVersion, LogScan>>;
  return *scans;
}

nanoseconds ChangeTime(const struct stat& status) {
  return std::chrono::seconds(status.st_ctim.tv_sec) +
         nanoseconds(status.st_ctim.tv_nsec);
}

// Returns whether any further change will show in the file's change time. Time
// stamps move in ticks, so this waits out the one in which it last changed.
bool AwaitSettledChangeTime(const struct stat& status) {
  constexpr std::chrono::milliseconds kTick(10);
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - ChangeTime(status);
  // Some file systems keep only seconds, which is too long to wait.
  if (status.st_ctim.tv_nsec == 0) return age > std::chrono::seconds(2);
  if (age < kTick) std::this_thread::sleep_for(kTick);
  return true;
}

}  // namespace

Errno ScanIfMarked(int fd, const std::string& path,
                   std::optional<LogScan>* scan) {
  struct stat status {};
  if (Errno error = StatOf(fd, &status)) return error;
  scan->reset();
  if (!S_ISREG(status.st_mode) || !MayBeMarked(status.st_size)) return 0;
  const FileVersion version(IdOf(status), status.st_size, ChangeTime(status),
                            WalNumber(path));
  {
    const MutexLock lock(&table_mutex);
    for (const auto& [scanned_version, earlier_scan] : Scans()) {
      if (scanned_version == version) *scan = earlier_scan;
      if (*scan) return 0;
    }
  }

  bool marked = false;
  if (Errno error = IsMarked(fd, status.st_size, &marked)) return error;
  if (!marked) return 0;
  const bool is_settled = AwaitSettledChangeTime(status);
  LogScan fresh;
  if (Errno error = ScanEndOfLog(fd, status.st_size, WalNumber(path), &fresh)) {
    return error;
  }
  *scan = fresh;
  if (fresh.verdict == Verdict::kCorrupt ||
      fresh.verdict == Verdict::kUnknown) {
    const std::string cause =
        fresh.verdict == Verdict::kUnknown
            ? " has a record of an unknown type"
            : " is corrupt at offset " + std::to_string(fresh.damage_offset);
    Directory::Containing(path)->Note(Severity::kWarning,
                                      path + cause + ": leaving it as it is");
  }
  const MutexLock lock(&table_mutex);
  if (is_settled) Scans().emplace_front(version, fresh);
  if (Scans().size() > kMaxScans) Scans().pop_back();
  return 0;
}

}  // namespace prewal::core
