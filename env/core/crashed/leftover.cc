#include "env/core/crashed/leftover.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>
#include <tuple>

#include "env/core/os/process.h"
#include "env/core/report/directory.h"

namespace prewal::core {
namespace {

using std::chrono::nanoseconds;

constexpr size_t kMaxRememberedScans = 1024;

// A file's identity, size and change time, and the log number in its name.
using Version = std::tuple<FileId, off_t, nanoseconds, std::optional<uint64_t>>;

std::deque<std::pair<Version, LogScan>>& RememberedScans() {
  static auto* const scans = new std::deque<std::pair<Version, LogScan>>;
  return *scans;
}

nanoseconds ChangeTime(const struct stat& status) {
  return std::chrono::seconds(status.st_ctim.tv_sec) +
         nanoseconds(status.st_ctim.tv_nsec);
}

// Whether any further change will show in the file's change time. Time stamps
// move in ticks, so this waits out the one in which the file last changed.
bool AwaitSettledChangeTime(const struct stat& status) {
  constexpr std::chrono::milliseconds kTick(10);
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - ChangeTime(status);
  if (status.st_ctim.tv_nsec == 0) return age > std::chrono::seconds(2);
  if (age < kTick) std::this_thread::sleep_for(kTick);
  return true;
}

std::optional<LogScan> Recall(const Version& version) {
  const std::lock_guard lock(table_mutex);
  for (const auto& [scanned_version, scan] : RememberedScans()) {
    if (scanned_version == version) return scan;
  }
  return std::nullopt;
}

void Remember(const Version& version, const LogScan& scan) {
  const std::lock_guard lock(table_mutex);
  RememberedScans().emplace_front(version, scan);
  if (RememberedScans().size() > kMaxRememberedScans) {
    RememberedScans().pop_back();
  }
}

void NoteDamage(const std::string& path, const LogScan& scan) {
  const std::string offset = std::to_string(scan.damage_offset);
  if (scan.verdict == Verdict::kTorn) {
    const uint64_t dropped_bytes = scan.data_end - scan.ShownBytes();
    Directory::Containing(path)->Note(
        Severity::kWarning, path + " is torn at offset " + offset +
                                ": cutting it there drops " +
                                std::to_string(dropped_bytes) + " bytes");
  } else if (scan.verdict == Verdict::kRot) {
    Directory::Containing(path)->Note(
        Severity::kWarning,
        path + " is corrupt at offset " + offset + ": leaving it as it is");
  }
}

Errno SaveCopy(int fd, uint64_t from, uint64_t to,
               const std::string& copy_path) {
  struct stat original {};
  if (Errno error = StatOf(fd, &original)) return error;
  ScopedFd copy;
  if (Errno error =
          copy.Open(copy_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW,
                    original.st_mode & 0666)) {
    return error;
  }
  std::string buffer(kBlockBytes, '\0');
  for (uint64_t offset = from; offset < to; offset += buffer.size()) {
    buffer.resize(std::min<uint64_t>(buffer.size(), to - offset));
    size_t bytes = 0;
    Errno error = ReadAt(fd, offset, buffer.size(), buffer.data(), &bytes);
    if (error == 0 && bytes < buffer.size()) error = EIO;
    if (error == 0) error = WriteAt(copy.get(), offset - from, buffer, &bytes);
    if (error != 0) return error;
  }
  if (Errno error = SyncFile(copy.get(), SyncKind::kData)) return error;
  ScopedFd directory;
  if (Errno error = directory.Open(ParentOf(copy_path), O_RDONLY)) return error;
  return SyncFile(directory.get(), SyncKind::kDataAndMetadata);
}

}  // namespace

Errno ListWals(const std::string& directory, std::vector<std::string>* paths) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()),
                                                    closedir);
  if (!listing) return errno;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) break;
    if (WalNumber(entry->d_name)) {
      paths->push_back(directory + "/" + entry->d_name);
    }
  }
  const Errno error = errno;
  std::sort(paths->begin(), paths->end(), [](const auto& a, const auto& b) {
    return WalNumber(a) < WalNumber(b);
  });
  return error;
}

Errno JudgeLeftover(int fd, const std::string& path,
                    std::optional<LogScan>* scan) {
  struct stat status {};
  if (Errno error = StatOf(fd, &status)) return error;
  scan->reset();
  if (!S_ISREG(status.st_mode) || !MayBeMarked(status.st_size)) return 0;
  const Version version = {IdOf(status), status.st_size, ChangeTime(status),
                           WalNumber(path)};
  *scan = Recall(version);
  if (*scan) return 0;

  bool marked = false;
  if (Errno error = IsMarked(fd, status.st_size, &marked)) return error;
  if (!marked) return 0;
  const bool settled = AwaitSettledChangeTime(status);
  LogScan fresh;
  if (Errno error = ScanEndOfLog(fd, status.st_size, WalNumber(path), &fresh))
    return error;
  if (settled) Remember(version, fresh);
  NoteDamage(path, fresh);
  *scan = fresh;
  return 0;
}

Errno TrimLeftover(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return errno == ENOENT ? 0 : errno;
  if (!S_ISREG(status.st_mode) || !MayBeMarked(status.st_size)) return 0;
  ScopedFd file;
  if (Errno error = file.Open(path, O_RDWR)) return error;
  std::optional<LogScan> scan;
  if (Errno error = JudgeLeftover(file.get(), path, &scan)) return error;
  if (!scan || scan->ShownBytes() == scan->file_bytes) return 0;
  return CutLog(file.get(), path, *scan, scan->ShownBytes());
}

std::string CutCopyPath(const std::string& path, uint64_t offset) {
  return path + ".cut-" + std::to_string(offset);
}

Errno CutLog(int fd, const std::string& path, const LogScan& scan,
             uint64_t size_bytes) {
  if (scan.data_end > size_bytes) {
    if (Errno error = SaveCopy(fd, size_bytes, scan.data_end,
                               CutCopyPath(path, size_bytes))) {
      return error;
    }
  }
  // A killed writer's last records may be in the page cache alone. A power cut
  // that kept the new size but not them would leave a hole with no mark.
  if (Errno error = SyncFile(fd, SyncKind::kData)) return error;
  if (Errno error = Resize(fd, size_bytes)) return error;
  // The tail must not come back once a later WAL has recorded this one's size.
  return SyncFile(fd, SyncKind::kData);
}

}  // namespace prewal::core
