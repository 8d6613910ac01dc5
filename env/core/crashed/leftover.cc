#include "env/core/crashed/leftover.h"

#include <fcntl.h>

#include <algorithm>

#include "env/core/crashed/cut.h"
#include "env/core/crashed/scan_cache.h"
#include "env/core/report/directory.h"

namespace prewal::core {
namespace {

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

}  // namespace

Errno ListWals(const std::string& directory, std::vector<std::string>* paths) {
  std::vector<std::string> names;
  const Errno error = ListDirectory(directory, &names);
  for (std::string& name : names) {
    if (WalNumber(name)) paths->push_back(name.insert(0, directory + "/"));
  }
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
  const FileVersion version = VersionOf(status, WalNumber(path));
  *scan = RecallScan(version);
  if (*scan) return 0;

  bool marked = false;
  if (Errno error = IsMarked(fd, status.st_size, &marked)) return error;
  if (!marked) return 0;
  const bool settled = AwaitSettledChangeTime(status);
  LogScan fresh;
  if (Errno error = ScanEndOfLog(fd, status.st_size, WalNumber(path), &fresh))
    return error;
  if (settled) RememberScan(version, fresh);
  NoteDamage(path, fresh);
  *scan = fresh;
  return 0;
}

Errno EndsInTornRecord(const std::string& path, bool* result) {
  ScopedFd file;
  LogScan scan;
  Errno error = file.Open(path, O_RDONLY);
  if (error == 0) error = ScanLog(file.get(), std::nullopt, &scan);
  *result = scan.record_end != scan.ShownBytes();
  return error == ENOENT ? 0 : error;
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

}  // namespace prewal::core
