#include "env/core/crashed/leftover.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "env/core/crashed/cut.h"
#include "env/core/crashed/scan_cache.h"
#include "env/core/os/paths.h"
#include "env/core/os/process.h"
#include "env/core/report/directory.h"

namespace prewal::core {
namespace {

// The WALs whose torn end this process has hidden, with their parents resolved.
std::set<std::string>& HiddenTears() PREWAL_REQUIRES(table_mutex) {
  static auto* const tears = new std::set<std::string>;
  return *tears;
}

Errno MayHoldRecords(const std::string& path, bool* result) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return errno == ENOENT ? 0 : errno;
  // An open would look like a reader's to the writer of a new, empty WAL.
  if (status.st_size == 0 || !S_ISREG(status.st_mode)) return 0;
  ScopedFd file;
  std::optional<LogScan> scan;
  Errno error = file.Open(path, O_RDONLY);
  if (error == 0) error = ScanIfMarked(file.get(), path, &scan);
  if (error == 0 && !scan) {
    error = ScanToFirstRecord(file.get(), WalNumber(path), &scan.emplace());
  }
  if (error == 0) *result = scan->MayHoldRecords();
  return error == ENOENT ? 0 : error;
}

// Tells the info log what was cut from the WAL at `path`.
void NoteCut(const std::string& path, const LogScan& scan) {
  const uint64_t size_bytes = scan.ShownBytes();
  const std::shared_ptr<Directory> directory = Directory::Containing(path);
  directory->Note(Severity::kInfo,
                  "removed the padding that a crash left in " + path +
                      ": from " + std::to_string(scan.file_bytes) + " to " +
                      std::to_string(size_bytes) + " bytes");
  if (scan.verdict != Verdict::kTorn) return;
  std::string line =
      path + " was torn at offset " + std::to_string(scan.damage_offset) +
      (scan.HidesTear() ? ": truncated it to its last whole record"
                        : ": truncated it inside the torn record, so that "
                          "recovery sees the gap");
  if (scan.data_end > size_bytes) {
    line += "; " + std::to_string(scan.data_end - size_bytes) +
            " bytes are kept in " + CutCopyPath(path, size_bytes);
  }
  directory->Note(Severity::kWarning, line);
}

Errno CutHiddenTear(const std::string& path) {
  ScopedFd file;
  std::optional<LogScan> scan;
  if (Errno error = file.Open(path, O_RDONLY)) {
    return error == ENOENT ? 0 : error;
  }
  if (Errno error = JudgeLeftover(file.get(), path, &scan)) return error;
  if (scan && scan->HidesTear()) return TrimLeftover(path);
  // Whoever has cut it may have failed to sync.
  return SyncFile(file.get(), SyncKind::kData);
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

Errno IsNewest(const std::string& wal_path, bool* result) {
  const std::string directory = Resolved(ParentOf(wal_path));
  std::vector<std::string> paths;
  Errno error = ListWals(directory, &paths);
  // The successors of an archived WAL may be one level up.
  if (const std::string parent = ParentOf(directory);
      error == 0 && directory == parent + "archive") {
    error = ListWals(parent, &paths);
  }
  bool records_follow = false;
  for (const std::string& path : paths) {
    if (error == 0 && !records_follow &&
        WalNumber(path) > WalNumber(wal_path)) {
      error = MayHoldRecords(path, &records_follow);
    }
  }
  *result = !records_follow;
  return error;
}

Errno JudgeLeftover(int fd, const std::string& path,
                    std::optional<LogScan>* scan) {
  if (Errno error = ScanIfMarked(fd, path, scan)) return error;
  if (!*scan || (*scan)->verdict != Verdict::kTorn) return 0;
  const std::string tear = WithResolvedParent(path);
  if (Errno error = IsNewest(path, &(*scan)->is_newest)) return error;
  const MutexLock lock(&table_mutex);
  if ((*scan)->HidesTear()) HiddenTears().insert(tear);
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
  const Errno error = CutLog(file.get(), path, *scan, scan->ShownBytes());
  if (error == 0) NoteCut(path, *scan);
  return error;
}

Errno CutHiddenTears(const std::string& path, const LogSink& sink) {
  std::set<std::string> tears;
  {
    const MutexLock lock(&table_mutex);
    tears = HiddenTears();
  }
  for (const std::string& tear : tears) {
    const std::string torn_path = ParentOf(path).append(NameOf(tear));
    if (WalNumber(tear) > WalNumber(path) ||
        tear != WithResolvedParent(torn_path)) {
      continue;
    }
    const std::shared_ptr<Directory> directory = Directory::Containing(path);
    const Errno error = CutHiddenTear(torn_path);
    if (error != 0) {
      directory->Note(Severity::kWarning,
                      "cannot truncate the torn WAL " + torn_path +
                          ", so no later WAL may begin: " + ErrnoText(error));
    }
    directory->DeliverNotes(sink);
    if (error != 0) return error;
    const MutexLock lock(&table_mutex);
    HiddenTears().erase(tear);
  }
  return 0;
}

bool TrimLeftovers(Directory* directory, bool (*is_ours)(const std::string&)) {
  bool is_complete = true;
  const auto warn_if_failed = [&](Errno error, const std::string& action) {
    if (error == 0) return;
    is_complete = false;
    directory->Note(Severity::kWarning,
                    "cannot " + action + ": " + ErrnoText(error));
  };
  std::vector<std::string> paths;
  warn_if_failed(ListWals(directory->path(), &paths),
                 "list " + directory->path());
  for (const std::string& path : paths) {
    if (is_ours == nullptr || is_ours(path))
      warn_if_failed(TrimLeftover(path), "trim " + path);
  }
  return is_complete;
}

}  // namespace prewal::core
