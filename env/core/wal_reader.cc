#include "env/core/wal_reader.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "env/core/leftover.h"
#include "env/core/live_table.h"

namespace prewal::core {
namespace {

// Shares the writer's descriptor: a second one would break its lease.
class LiveReader final : public WalReader {
 public:
  explicit LiveReader(const FileId& id) : segment_(UseLive(id)) {}
  LiveReader(const LiveReader&) = delete;
  ~LiveReader() override {
    if (segment_) segment_->RemoveUser();
  }

  bool is_open() const { return segment_ != nullptr; }

 private:
  Errno ReadFrom(uint64_t offset, size_t bytes, char* data,
                 size_t* read_bytes) override {
    return segment_->Read(offset, bytes, data, read_bytes);
  }

  const std::shared_ptr<Segment> segment_;
};

class LeftoverReader final : public WalReader {
 public:
  LeftoverReader(ScopedFd file, std::string path, uint64_t end)
      : file_(std::move(file)), path_(std::move(path)), end_(end) {}

 private:
  Errno ReadFrom(uint64_t offset, size_t bytes, char* data,
                 size_t* read_bytes) override {
    *read_bytes = 0;
    if (end_ != kNever && offset + bytes > end_) {
      // A restarted engine may have trimmed the file and appended to it.
      std::optional<LogScan> scan;
      if (Errno error = JudgeLeftover(file_.get(), path_, &scan)) return error;
      end_ = scan ? scan->ShownBytes() : kNever;
    }
    if (offset >= end_) return 0;
    return ReadAt(file_.get(), offset, std::min<uint64_t>(bytes, end_ - offset),
                  data, read_bytes);
  }

  const ScopedFd file_;
  const std::string path_;
  uint64_t end_;
};

bool MayHaveTail(const struct stat& status) {
  return S_ISREG(status.st_mode) && MayBeMarked(status.st_size);
}

}  // namespace

Errno ShownSize(const std::string& path, uint64_t* size_bytes) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return errno;
  *size_bytes = status.st_size;
  if (!MayHaveTail(status)) return 0;
  if (const auto segment = FindLive(IdOf(status))) {
    *size_bytes = std::min(*size_bytes, segment->end());
    return 0;
  }
  // Opening it makes a writer in another process trim it.
  ScopedFd file;
  std::optional<LogScan> scan;
  if (Errno error = file.Open(path, O_RDONLY)) return error;
  if (Errno error = JudgeLeftover(file.get(), path, &scan)) return error;
  if (Errno error = StatOf(file.get(), &status)) return error;
  *size_bytes = scan ? scan->ShownBytes() : status.st_size;
  return 0;
}

Errno WalReader::Open(const std::string& path,
                      std::unique_ptr<WalReader>* result) {
  result->reset();
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return 0;
  if (auto live = std::make_unique<LiveReader>(IdOf(status)); live->is_open()) {
    *result = std::move(live);
    return 0;
  }
  if (!MayHaveTail(status)) return 0;

  ScopedFd file;
  std::optional<LogScan> scan;
  if (Errno error = file.Open(path, O_RDONLY)) return error;
  if (Errno error = JudgeLeftover(file.get(), path, &scan)) return error;
  if (scan) {
    *result = std::make_unique<LeftoverReader>(std::move(file), path,
                                               scan->ShownBytes());
  }
  return 0;
}

Errno WalReader::Read(size_t bytes, char* data, size_t* read_bytes) {
  const Errno error = ReadFrom(offset_, bytes, data, read_bytes);
  offset_ += *read_bytes;
  return error;
}

}  // namespace prewal::core
