#include "plugin/preload/readers.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "plugin/preload/slots.h"

namespace prewal::preload {
namespace {

using core::Errno;

struct LiveReader {
  ~LiveReader() {
    if (!wal->descriptors().IsTheWal(source.get())) source.Release();
  }

  const std::shared_ptr<core::LiveWal> wal;
  // A duplicate of the writer's. It goes on serving if the file cannot be
  // opened again, for want of a descriptor or of privileges.
  core::ScopedFd source;
  std::atomic<uint64_t> offset{0};
};

// Its number may have been closed and reused unseen.
bool StillStandsIn(int fd, const LiveReader& reader) {
  return (fcntl(fd, F_GETFL) & O_PATH) != 0 &&
         reader.wal->descriptors().IsTheWal(fd);
}

// The link in /proc follows the file through a rename or an unlink.
Errno MakeReal(int fd, const LiveReader& reader) {
  if (!reader.wal->config().options.guard_readers) {
    if (Errno error = reader.wal->Seal(core::Reason::kSealed)) return error;
  }
  core::ScopedFd file;
  if (Errno error = file.Open(core::LinkTo(fd), O_RDONLY)) {
    return error;
  }
  lseek(file.get(), static_cast<off_t>(reader.offset), SEEK_SET);
  const int flags = (fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0;
  return core::Retry([&] { return dup3(file.get(), fd, flags); });
}

// Has `imitate` answer in the C library's place, unless the WAL is stock for
// good and the stand-in can be made real. It returns -1 to leave the call
// alone.
template <typename Imitate>
std::optional<int64_t> Imitated(int fd, const Imitate& imitate) {
  int64_t result = -1;
  const std::optional<Errno> error =
      WithSlot<kReader, LiveReader>(fd, [&](LiveReader* reader) {
        if (StillStandsIn(fd, *reader) &&
            reader->wal->descriptors().IsTheWal(reader->source.get()) &&
            (!reader->wal->is_final() || MakeReal(fd, *reader) != 0)) {
          result = imitate(reader);
        }
        return 0;
      });
  if (result >= 0) return result;
  if (error && ResultOf(ReleaseReader(fd, /*is_closing=*/false)) != 0)
    return -1;
  return std::nullopt;
}

}  // namespace

int OpenStandIn(const std::shared_ptr<core::LiveWal>& wal, const char* path,
                int flags) {
  const core::Descriptors& descriptors = wal->descriptors();
  core::ScopedFd file;
  if ((flags & (O_ACCMODE | O_CREAT | O_DIRECT | O_DIRECTORY | O_TRUNC)) !=
          O_RDONLY ||
      (fcntl(descriptors.engines(), F_GETFL) & O_ACCMODE) != O_RDWR ||
      file.Open(path, O_PATH | (flags & O_NOFOLLOW)) != 0 ||
      static_cast<unsigned>(file.get()) >= kMaxDescriptors ||
      !descriptors.IsTheWal(file.get())) {
    return -1;
  }
  core::ScopedFd source(fcntl(descriptors.engines(), F_DUPFD_CLOEXEC, 0));
  if (!descriptors.IsTheWal(source.get())) return -1;
  if ((flags & O_CLOEXEC) == 0) fcntl(file.get(), F_SETFD, 0);
  SetSlot(file.get(),
          reinterpret_cast<uintptr_t>(new LiveReader{wal, std::move(source)}) |
              kReader);
  return file.Release();
}

bool IsStandIn(int fd) {
  return IsKnown(fd) &&
         WithSlot<kReader, LiveReader>(fd, [&](LiveReader* reader) {
           return StillStandsIn(fd, *reader) ? 0 : EBADF;
         });
}

std::optional<ssize_t> Read(int fd, void* data, size_t bytes,
                            std::optional<off_t> at) {
  return Imitated(fd, [&](LiveReader* reader) -> int64_t {
    const uint64_t from = at.value_or(reader->offset);
    const uint64_t limit = std::max(from, reader->wal->ReadableBytes());
    size_t read_bytes = 0;
    // The real call reports an error as it should.
    if (at.value_or(0) < 0 ||
        core::ReadAt(reader->source.get(), from,
                     std::min<uint64_t>(bytes, limit - from),
                     static_cast<char*>(data), &read_bytes) != 0) {
      return -1;
    }
    if (!at) reader->offset += read_bytes;
    return static_cast<int64_t>(read_bytes);
  });
}

std::optional<off_t> Seek(int fd, off_t offset, int whence) {
  return Imitated(fd, [&](LiveReader* reader) -> int64_t {
    uint64_t base = whence == SEEK_SET ? 0 : core::kNever;
    if (whence == SEEK_CUR) base = reader->offset;
    if (whence == SEEK_END) base = reader->wal->ReadableBytes();
    const auto position = static_cast<int64_t>(base + offset);
    if (base == core::kNever || position < 0) return -1;
    reader->offset = position;
    return position;
  });
}

Errno ReleaseReader(int fd, bool is_closing) {
  return WithSlot<kReader, LiveReader>(
             fd,
             [&](LiveReader* reader) {
               if (!is_closing && StillStandsIn(fd, *reader)) {
                 if (Errno error = MakeReal(fd, *reader)) return error;
               }
               RetireSlot<kReader>(fd, reader);
               return 0;
             })
      .value_or(0);
}

}  // namespace prewal::preload
