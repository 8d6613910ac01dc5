#include "tools/common/survey.h"

#include <fcntl.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "env/core/crashed/leftover.h"
#include "tools/common/failure.h"
#include "tools/common/in_use.h"

namespace prewal::tools {
namespace {

using core::kBlockBytes;
using core::Verdict;

std::string ReadBlock(int fd, const std::string& path, uint64_t offset) {
  std::string block(kBlockBytes, '\0');
  size_t read_bytes = 0;
  Check(core::ReadAt(fd, offset, block.size(), block.data(), &read_bytes),
        "read", path);
  block.resize(read_bytes);
  return block;
}

bool IsAscii(unsigned char byte) { return byte < 0x80; }

// Tabs, line ends and the escape that starts a colour count.
bool IsTextByte(unsigned char byte) {
  return byte >= ' ' || (byte >= '\t' && byte <= '\r') || byte == '\x1b';
}

// Whether the file is text, as a daily log named 20261226.log is. No log's
// first header is: its type, or its length's high byte, is a control code.
bool IsText(int fd, const Wal& wal) {
  const uint64_t end = wal.scan.data_end;
  if (wal.scan.fragment_end > 0 || end == 0) return false;
  std::string text;
  for (uint64_t offset = 0; offset < end; offset += kBlockBytes) {
    text = ReadBlock(fd, wal.path, offset).substr(0, end - offset);
    if (text.empty() || !std::all_of(text.begin(), text.end(), IsTextByte)) {
      return false;
    }
  }
  // Part of a header can be anything, and a cut can leave one byte of it. So a
  // shorter file must be a line, or be ASCII beyond the checksum.
  constexpr size_t kChecksumBytes = 4;
  return end >= core::kHeaderBytes || (end > 1 && text.back() == '\n') ||
         (end > kChecksumBytes &&
          std::all_of(text.begin(), text.end(), IsAscii));
}

// Scripts read these words in the JSON.
const char* VerdictName(const Wal& wal) {
  if (wal.kind == Wal::Kind::kLive) return "live";
  if (wal.kind == Wal::Kind::kText) return "not a log";
  switch (wal.scan.verdict) {
    case Verdict::kClean:
      return wal.scan.file_bytes > wal.scan.record_end ? "blank tail"
                                                       : "sealed";
    case Verdict::kTorn:
      return "torn";
    case Verdict::kRecycled:
      return "recycled";
    case Verdict::kUnknown:
      return "unknown format";
    case Verdict::kCorrupt:
      break;
  }
  return "corrupt";
}

bool IsDamaged(const Wal& wal) {
  return wal.Is(Verdict::kTorn) || wal.Is(Verdict::kCorrupt);
}

// Whether the files, which nobody vouches for, are a database's WALs. A
// checksum must hold in each that has data, unless it is padded and a readable
// CURRENT lies beside it. An encrypted WAL passes neither test.
bool AreWals(const FoundDirectory& directory, const std::vector<Wal>& wals) {
  bool has_checksum = false;
  bool has_foreign_data = false;
  for (const Wal& wal : wals) {
    if (wal.kind == Wal::Kind::kLive) return true;
    if (wal.kind == Wal::Kind::kText || wal.scan.data_end == 0) continue;
    if (wal.scan.fragment_end == 0 && !wal.scan.marked) return false;
    (wal.scan.fragment_end > 0 ? has_checksum : has_foreign_data) = true;
  }
  constexpr std::string_view kManifest = "MANIFEST-";
  return (has_checksum && !has_foreign_data) ||
         StartOfFile(directory, core::kCurrentFileName, kManifest.size()) ==
             kManifest;
}

}  // namespace

std::string Describe(const Wal& wal) {
  std::string text = VerdictName(wal);
  if (IsDamaged(wal)) text += " at " + std::to_string(wal.scan.damage_offset);
  if (wal.kind == Wal::Kind::kLive) text += " in " + ProcessName(wal.writer);
  return text;
}

Json WalJson(const Wal& wal) {
  const bool scanned = wal.kind != Wal::Kind::kLive;
  return {
      {"path", wal.path},
      {"verdict", VerdictName(wal)},
      {"size_bytes", wal.status.st_size},
      {"logical_end", scanned ? Json(wal.scan.record_end) : Json()},
      {"records", scanned ? Json(wal.scan.records) : Json()},
      {"skips", scanned ? Json(wal.scan.skips) : Json()},
      {"damage_offset", IsDamaged(wal) ? Json(wal.scan.damage_offset) : Json()},
      {"pid", wal.writer > 0 ? Json(wal.writer) : Json()},
  };
}

Wal SurveyFile(const std::string& path, std::optional<pid_t> writer) {
  Wal wal;
  wal.path = path;
  Check(core::Retry([&] { return stat(path.c_str(), &wal.status); }), "read",
        path);
  if (!S_ISREG(wal.status.st_mode)) {
    throw Failure(ExitCode::kFailed, path + " is not a regular file");
  }
  const std::optional<uint64_t> number = core::WalNumber(path);
  if (number && writer) {
    wal.writer = *writer;
    return wal;
  }

  core::ScopedFd file;
  Check(file.Open(path, O_RDONLY | O_NONBLOCK), "read", path);
  if (!number &&
      !core::StartsWithValidFragment(ReadBlock(file.get(), path, 0))) {
    throw Failure(ExitCode::kFailed, path + " is not a write-ahead log");
  }
  const Writers writers = FindWriters(file.get());
  if (writers == Writers::kSome) return wal;
  wal.writers_ruled_out = writers == Writers::kNone;
  Check(core::StatOf(file.get(), &wal.status), "read", path);
  Check(core::ScanLog(file.get(), number, &wal.scan), "read", path);
  wal.kind = IsText(file.get(), wal) ? Wal::Kind::kText : Wal::Kind::kLog;
  return wal;
}

std::vector<Wal> SurveyDirectory(const FoundDirectory& directory,
                                 std::optional<pid_t> writer,
                                 std::vector<LeftAlone>* left_alone) {
  std::vector<std::string> paths;
  Check(core::ListWals(directory.path, &paths), "list", directory.path);
  std::vector<Wal> wals;
  for (const std::string& path : paths) {
    try {
      wals.push_back(SurveyFile(path, writer));
    } catch (const Failure&) {
      // A running database deletes its old WALs.
      struct stat status {};
      if (lstat(path.c_str(), &status) == 0 || errno != ENOENT) throw;
    }
  }
  if (directory.is_vouched_for || AreWals(directory, wals)) return wals;
  if (std::any_of(wals.begin(), wals.end(), [](const Wal& wal) {
        return wal.kind == Wal::Kind::kLog && wal.scan.file_bytes > 0;
      })) {
    left_alone->push_back(
        {directory.path, "its .log files cannot be shown to be WALs"});
  }
  return {};
}

}  // namespace prewal::tools
