#include "env/core/crashed/scan_cache.h"

#include <deque>
#include <thread>
#include <utility>

#include "env/core/os/process.h"

namespace prewal::core {
namespace {

using std::chrono::nanoseconds;

constexpr size_t kMaxScans = 1024;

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

}  // namespace

FileVersion VersionOf(const struct stat& status,
                      std::optional<uint64_t> log_number) {
  return {IdOf(status), status.st_size, ChangeTime(status), log_number};
}

std::optional<LogScan> RecallScan(const FileVersion& version) {
  const MutexLock lock(&table_mutex);
  for (const auto& [scanned_version, scan] : Scans()) {
    if (scanned_version == version) return scan;
  }
  return std::nullopt;
}

bool AwaitSettledChangeTime(const struct stat& status) {
  constexpr std::chrono::milliseconds kTick(10);
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - ChangeTime(status);
  if (status.st_ctim.tv_nsec == 0) return age > std::chrono::seconds(2);
  if (age < kTick) std::this_thread::sleep_for(kTick);
  return true;
}

void RememberScan(const FileVersion& version, const LogScan& scan) {
  const MutexLock lock(&table_mutex);
  Scans().emplace_front(version, scan);
  if (Scans().size() > kMaxScans) Scans().pop_back();
}

}  // namespace prewal::core
