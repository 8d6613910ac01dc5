#include "env/core/wal_reader.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "env/core/crashed/leftover.h"
#include "env/core/live/live_table.h"

namespace prewal::core {
namespace {

// Shares the writer's descriptor: an open would look like an outsider's.
class LiveReader final : public WalReader {
 public:
  explicit LiveReader(const FileId& id)
      : wal_(FindLive(id, /*adds_user=*/true)) {}
  LiveReader(const LiveReader&) = delete;
  ~LiveReader() override {
    if (wal_) wal_->RemoveUser();
  }

  bool is_open() const { return wal_ != nullptr; }

 private:
  Errno ReadFrom(uint64_t offset, size_t bytes, char* data,
                 size_t* read_bytes) override {
    return wal_->Read(offset, bytes, data, read_bytes);
  }

  const std::shared_ptr<LiveWal> wal_;
};

// Has a descriptor of its own, and stops at the size that is shown.
class BoundedReader final : public WalReader {
 public:
  BoundedReader(ScopedFd file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

 private:
  Errno ReadFrom(uint64_t offset, size_t bytes, char* data,
                 size_t* read_bytes) override {
    *read_bytes = 0;
    if (offset + bytes > end_) {
      // The file may have been trimmed, or appended to.
      uint64_t end = 0;
      if (Errno error = ShownSizeOf(file_.get(), path_, &end)) return error;
      end_ = end;
    }
    if (offset >= end_) return 0;
    return ReadAt(file_.get(), offset, std::min<uint64_t>(bytes, end_ - offset),
                  data, read_bytes);
  }

  const ScopedFd file_;
  const std::string path_;
  uint64_t end_ = 0;
};

}  // namespace

Errno LimitIfLive(struct stat* status, bool* is_live) {
  const std::shared_ptr<LiveWal> wal = FindLive(IdOf(*status));
  uint64_t size_bytes = kNever;
  const Errno error = wal ? wal->TellSize(&size_bytes) : 0;
  // A plain WAL needs this too: stat sees an append before a reader can.
  status->st_size = std::min<uint64_t>(status->st_size, size_bytes);
  *is_live = size_bytes != kNever;
  return error;
}

Errno ShownSizeOf(int fd, const std::string& path, uint64_t* size_bytes) {
  struct stat status {};
  if (Errno error = StatOf(fd, &status)) return error;
  *size_bytes = status.st_size;
  // A writer that guards its readers never overwrites the padding of a file
  // that they have opened. Any other writer in this process must say where its
  // log ends.
  const std::shared_ptr<LiveWal> wal = FindLive(IdOf(status));
  if (wal && !wal->config().options.guard_readers) {
    const uint64_t readable_bytes = wal->ReadableBytes();
    *size_bytes = std::min(*size_bytes, readable_bytes);
    if (readable_bytes != kNever) return 0;
  }
  std::optional<LogScan> scan;
  if (Errno error = JudgeLeftover(fd, path, &scan)) return error;
  if (scan) *size_bytes = scan->ShownBytes();
  return 0;
}

Errno ShownSize(const std::string& path, uint64_t* size_bytes) {
  struct stat status {};
  bool is_live = false;
  if (stat(path.c_str(), &status) != 0) return errno;
  if (Errno error = LimitIfLive(&status, &is_live)) return error;
  // Its writer may have removed the padding for good since the first stat.
  if (!is_live && stat(path.c_str(), &status) != 0) return errno;
  *size_bytes = status.st_size;
  if (is_live || !S_ISREG(status.st_mode) || !MayBeMarked(status.st_size)) {
    return 0;
  }
  ScopedFd file;
  if (Errno error = file.Open(path, O_RDONLY)) return error;
  return ShownSizeOf(file.get(), path, size_bytes);
}

Errno WalReader::Open(const std::string& path,
                      std::unique_ptr<WalReader>* result) {
  result->reset();
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  if (auto live = std::make_unique<LiveReader>(IdOf(status)); live->is_open()) {
    *result = std::move(live);
  } else if (status.st_size == 0 || MayBeMarked(status.st_size)) {
    // An empty one may be about to enter the table, and without guard_readers
    // our descriptor would not keep it plain.
    ScopedFd file;
    if (Errno error = file.Open(path, O_RDONLY)) return error;
    *result = std::make_unique<BoundedReader>(std::move(file), path);
  }
  return 0;
}

Errno WalReader::Read(size_t bytes, char* data, size_t* read_bytes) {
  const Errno error = ReadFrom(offset_, bytes, data, read_bytes);
  offset_ += *read_bytes;
  return error;
}

}  // namespace prewal::core
