#include "env/core/live/fed_files.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <string>

#include "env/core/format/skip.h"
#include "env/core/live/descriptor.h"
#include "env/core/live/padded_file.h"
#include "env/core/os/kernel.h"

namespace prewal::core {
namespace {

// Until the next probe of a file that was held, and of one that was not.
constexpr uint64_t kHeldProbeNanos = 100 * kMillisecondNanos;
constexpr uint64_t kUnreadProbeNanos = 2 * kSecondNanos;

// Each append knows a fed file's descriptor by this F_SETSIG. An fstat would
// make the kernel update the file's times, through the journal, at every write.
// It is also the signal of a broken probe, and is ignored by default.
constexpr int kFedSignal = SIGURG;

constexpr uint64_t kFeedPieceBytes = 256 * kKiB;
static_assert(kFeedPieceBytes >= PaddedFile::kMaxReplacedBytes);

// A piece that is written twice, after an error or a fork, is the same piece.
Errno FeedOne(const LogReader& read, uint64_t end, int fd, FedFile* file) {
  if (fd < 0) return EBADF;
  while (file->log_end < end) {
    std::string piece(std::min(end - file->log_end, kFeedPieceBytes), '\0');
    const uint64_t log_end = file->log_end + piece.size();
    if (Errno error = read(file->log_end, piece.size(), piece.data())) {
      return error;
    }
    if (file->kind == FedFile::Kind::kPadded) {
      const std::optional<Stretched> stretched = Stretch(file->log_end, piece);
      if (!stretched) return 0;  // The rest of the fragment is yet to come.
      piece.replace(0, stretched->replaced_bytes, stretched->bytes);
    }
    size_t written_bytes = 0;
    Errno error = CheckSizeLimit(file->file_end + piece.size());
    if (error == 0) {
      error = WriteAt(fd, file->file_end, piece, &written_bytes);
    }
    if (error != 0) return error;
    if (file->kind == FedFile::Kind::kPadded) file->kind = FedFile::Kind::kFed;
    file->log_end = log_end;
    file->file_end += piece.size();
  }
  return 0;
}

}  // namespace

bool IsUnread(int fd) {
  struct stat status {};
  if (StatOf(fd, &status) != 0 || status.st_nlink > 0) return false;
  // Only a file's sole user gets a write lease. An open in the moment that we
  // have it raises a signal, and its release forgets which.
  if (kernel().Fcntl(fd, F_SETSIG, kFedSignal) != 0 ||
      kernel().Fcntl(fd, F_SETLEASE, F_WRLCK) != 0) {
    return false;
  }
  kernel().Fcntl(fd, F_SETLEASE, F_UNLCK);
  fcntl(fd, F_SETSIG, kFedSignal);
  return true;
}

size_t FedFiles::count() const {
  return std::count_if(table_.begin(), table_.end(), [](const FedFile& file) {
    return file.kind != FedFile::Kind::kNone;
  });
}

int FedFiles::DescriptorOf(size_t index) const {
  const UnnamedFile& held = held_[index];
  return held.id() == table_[index].id && IsOpenOn(held.number(), held.id())
             ? held.number()
             : -1;
}

uint64_t FedFiles::total_bytes() const {
  uint64_t bytes = 0;
  for (const FedFile& file : table_) bytes += file.file_end;
  return bytes;
}

void FedFiles::Add(const FedFile& file, UnnamedFile held) {
  for (size_t i = 0; i < table_.size(); ++i) {
    if (table_[i].kind != FedFile::Kind::kNone) continue;
    fcntl(held.number(), F_SETSIG, kFedSignal);
    held_[i] = std::move(held);
    table_[i] = file;
    return;
  }
}

int FedFiles::FindMirror() {
  for (size_t i = 0; i < table_.size(); ++i) {
    if (table_[i].kind == FedFile::Kind::kMirror && DescriptorOf(i) >= 0) {
      table_[i].was_unread = false;
      return held_[i].number();
    }
  }
  return -1;
}

Errno FedFiles::Feed(const LogReader& read, uint64_t end,
                     std::string_view last_bytes) {
  const uint64_t last_from = end - last_bytes.size();
  const auto read_or_copy = [&](uint64_t offset, size_t bytes, char* data) {
    if (offset < last_from) return read(offset, bytes, data);
    last_bytes.copy(data, bytes, offset - last_from);
    return 0;
  };
  Errno result = 0;
  for (size_t i = 0; i < table_.size(); ++i) {
    FedFile& file = table_[i];
    // Another process's mirror has no reader of ours.
    if (file.kind == FedFile::Kind::kNone ||
        file.kind == FedFile::Kind::kEnded || file.log_end >= end ||
        (file.kind == FedFile::Kind::kMirror && held_[i].id() != file.id)) {
      continue;
    }
    if (file.was_unread && !last_bytes.empty()) continue;
    const bool is_tagged = !last_bytes.empty() && held_[i].id() == file.id &&
                           fcntl(held_[i].number(), F_GETSIG) == kFedSignal;
    const int fd = is_tagged ? held_[i].number() : DescriptorOf(i);
    if (Errno error = FeedOne(read_or_copy, end, fd, &file)) result = error;
  }
  return result;
}

std::vector<UnnamedFile> FedFiles::TakeUnread(uint64_t now_nanos) {
  std::vector<UnnamedFile> unread;
  for (size_t i = 0; i < table_.size(); ++i) {
    FedFile& file = table_[i];
    if (file.kind == FedFile::Kind::kNone ||
        now_nanos < file.probed_nanos + (file.was_unread ? kUnreadProbeNanos
                                                         : kHeldProbeNanos)) {
      continue;
    }
    file.probed_nanos = now_nanos;
    const int fd = DescriptorOf(i);
    const bool is_unread = fd < 0 || IsUnread(fd);
    if (std::exchange(file.was_unread, is_unread) && is_unread) {
      unread.push_back(std::exchange(held_[i], {}));
      file = {};
    }
  }
  return unread;
}

void FedFiles::Adopt(UnnamedFile held) {
  for (size_t i = 0; i < table_.size(); ++i) {
    if (table_[i].kind != FedFile::Kind::kNone && table_[i].id == held.id()) {
      held_[i] = std::move(held);
      return;
    }
  }
}

void FedFiles::Clear() {
  CloseDescriptors();
  table_ = {};
}

}  // namespace prewal::core
