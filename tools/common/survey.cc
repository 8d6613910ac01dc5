#include "tools/common/survey.h"

#include <fcntl.h>

#include <algorithm>

#include "env/core/crashed/leftover.h"
#include "tools/common/failure.h"
#include "tools/common/in_use.h"
#include "tools/common/writers.h"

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

// The log number in the first of a block's good fragments that carries one.
std::optional<uint32_t> RecyclableLogNumber(std::string_view block) {
  while (core::StartsWithValidFragment(block)) {
    const core::FragmentHeader header = core::DecodeHeader(block);
    if (header.recyclable()) return core::DecodeLogNumber(block);
    block.remove_prefix(header.total_bytes);
  }
  return std::nullopt;
}

// A log in a reused file mostly ends in the middle of an old record, which
// looks like rot. It is rot if the same log goes on in a later block.
bool EndsInStaleBytes(int fd, const Wal& wal) {
  const auto number_at = [&](uint64_t offset) {
    return RecyclableLogNumber(ReadBlock(fd, wal.path, offset));
  };
  const std::optional<uint32_t> own_number = number_at(0);
  if (wal.scan.marked || !own_number) return false;
  for (uint64_t offset = core::RoundUp(wal.scan.damage_offset + 1, kBlockBytes);
       offset < wal.scan.data_end; offset += kBlockBytes) {
    offset = core::RoundDown(core::SkipHole(fd, offset), kBlockBytes);
    if (number_at(offset) == own_number) return false;
  }
  return true;
}

// Whether a plain WAL is zeros from within its first bad fragment to its end.
bool LostItsEnd(int fd, const Wal& wal) {
  const core::LogScan& scan = wal.scan;
  const uint64_t start = scan.damage_offset;
  // With no damage the offset is 0.
  if (scan.marked || start < scan.fragment_end) return false;
  const std::string bytes = ReadBlock(fd, wal.path, start);
  if (bytes.size() < core::kHeaderBytes) return false;
  if (scan.verdict != Verdict::kRot) return scan.verdict == Verdict::kClean;

  const core::FragmentHeader header = core::DecodeHeader(bytes);
  if (header.type != 0 && header.role() == core::Role::kUnknown) return false;
  const uint64_t end = std::min(start + header.total_bytes,
                                core::RoundUp(start + 1, kBlockBytes));
  // A payload may end in a few zeros of its own. Those of a lost write fill a
  // sector's share of the fragment, or go on beyond it.
  return core::RoundUp(scan.data_end, core::kSectorBytes) < end ||
         (scan.data_end < end && end < scan.file_bytes);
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

void Judge(int fd, Wal* wal) {
  const core::LogScan& scan = wal->scan;
  const bool has_tail = scan.file_bytes > scan.fragment_end;
  // What is left of a header can be a zero byte.
  const bool ends_in_header =
      has_tail && scan.file_bytes < scan.damage_offset + core::kHeaderBytes;
  if (IsText(fd, *wal)) {
    wal->state = State::kNotALog;
  } else if (scan.verdict == Verdict::kUnknown) {
    wal->state = State::kUnknownFormat;
  } else if (LostItsEnd(fd, *wal)) {
    wal->state = State::kTorn;
    wal->damage_offset = scan.damage_offset;
    wal->lost_its_end = true;
  } else if (scan.verdict == Verdict::kForeign ||
             (scan.verdict == Verdict::kRot && EndsInStaleBytes(fd, *wal))) {
    wal->state = State::kRecycled;
  } else if (scan.verdict != Verdict::kClean || ends_in_header) {
    wal->state = scan.verdict == Verdict::kRot ? State::kCorrupt : State::kTorn;
    wal->damage_offset = scan.damage_offset;
  } else if (scan.fragment_end > scan.record_end) {
    wal->state = State::kTorn;  // Between two fragments of a record.
    wal->damage_offset = scan.fragment_end;
  } else {
    wal->state = has_tail ? State::kBlankTail : State::kSealed;
  }
}

}  // namespace

const char* StateName(State state) {
  switch (state) {
    case State::kSealed:
      return "sealed";
    case State::kLive:
      return "live";
    case State::kBlankTail:
      return "blank tail";
    case State::kRecycled:
      return "recycled";
    case State::kTorn:
      return "torn";
    case State::kUnknownFormat:
      return "unknown format";
    case State::kNotALog:
      return "not a log";
    case State::kCorrupt:
      break;
  }
  return "corrupt";
}

std::string Describe(const Wal& wal) {
  std::string text = StateName(wal.state);
  if (wal.damage_offset) text += " at " + std::to_string(*wal.damage_offset);
  if (wal.state == State::kLive) text += " in " + ProcessName(wal.writer);
  return text;
}

std::optional<pid_t> VisibleWriter(const std::string& directory) {
  struct stat status {};
  if (stat(directory.c_str(), &status) != 0) return std::nullopt;
  const std::vector<Writer> writers = FindDatabaseWriters(core::IdOf(status));
  if (writers.empty()) return std::nullopt;
  return writers.front().database.pid;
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
  Judge(file.get(), &wal);
  return wal;
}

std::vector<Wal> SurveyDirectory(const std::string& directory,
                                 std::optional<pid_t> writer) {
  std::vector<std::string> paths;
  Check(core::ListWals(directory, &paths), "list", directory);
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
  return wals;
}

}  // namespace prewal::tools
