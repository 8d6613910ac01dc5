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

constexpr uint64_t kProbeIntervalNanos = 2 * kSecondNanos;
constexpr uint64_t kFeedPieceBytes = 256 * kKiB;
static_assert(kFeedPieceBytes >= PaddedFile::kMaxReplacedBytes);

// A piece that is written twice, after an error or a fork, is the same piece.
Errno FeedOne(const LogReader& read, uint64_t end, FedFile* file) {
  if (file->log_end >= end) return 0;
  const CheckedFd fd(file->fd, file->id);
  if (fd.get() < 0) return EBADF;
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
      error = WriteAt(fd.get(), file->file_end, piece, &written_bytes);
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
  // have it raises a signal, so we choose one that is ignored by default.
  if (kernel().Fcntl(fd, F_SETSIG, SIGURG) != 0 ||
      kernel().Fcntl(fd, F_SETLEASE, F_WRLCK) != 0) {
    return false;
  }
  kernel().Fcntl(fd, F_SETLEASE, F_UNLCK);
  return true;
}

size_t FedFiles::count() const {
  return std::count_if(files_.begin(), files_.end(), [](const FedFile& file) {
    return file.kind != FedFile::Kind::kNone;
  });
}

uint64_t FedFiles::total_bytes() const {
  uint64_t bytes = 0;
  for (const FedFile& file : files_) bytes += file.file_end;
  return bytes;
}

void FedFiles::Add(const FedFile& file) {
  for (FedFile& place : files_) {
    if (place.kind != FedFile::Kind::kNone) continue;
    place = file;
    return;
  }
  kernel().Close(file.fd);
}

const FedFile* FedFiles::FindMirror() {
  for (FedFile& file : files_) {
    if (file.kind == FedFile::Kind::kMirror && IsOpenOn(file.fd, file.id)) {
      file.was_unread = false;
      return &file;
    }
  }
  return nullptr;
}

Errno FedFiles::Feed(const LogReader& read, uint64_t end) {
  Errno result = 0;
  for (FedFile& file : files_) {
    if (file.kind == FedFile::Kind::kNone ||
        file.kind == FedFile::Kind::kEnded) {
      continue;
    }
    if (Errno error = FeedOne(read, end, &file)) result = error;
  }
  return result;
}

std::vector<FedFile> FedFiles::TakeUnread(uint64_t now_nanos) {
  std::vector<FedFile> unread;
  for (FedFile& file : files_) {
    if (file.kind == FedFile::Kind::kNone ||
        now_nanos < file.probed_nanos + kProbeIntervalNanos) {
      continue;
    }
    file.probed_nanos = now_nanos;
    const CheckedFd fd(file.fd, file.id);
    const bool is_unread = fd.get() < 0 || IsUnread(fd.get());
    if (std::exchange(file.was_unread, is_unread) && is_unread) {
      unread.push_back(file);
      file = {};
    }
  }
  return unread;
}

void FedFiles::AdoptDescriptor(int fd, const FileId& id) {
  for (FedFile& file : files_) {
    if (file.kind != FedFile::Kind::kNone && file.id == id) {
      file.fd = CheckedFd(fd, id).ReleaseDuplicate();
    }
  }
}

void FedFiles::CloseDescriptors() const {
  for (const FedFile& file : files_) {
    if (IsOpenOn(file.fd, file.id)) kernel().Close(file.fd);
  }
}

void FedFiles::Clear() {
  CloseDescriptors();
  files_ = {};
}

}  // namespace prewal::core
