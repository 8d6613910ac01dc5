#include "env/preload/read_limits.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "env/core/live/descriptor.h"
#include "env/core/os/paths.h"
#include "env/core/wal_reader.h"
#include "env/preload/host.h"

namespace prewal::preload {
namespace {

using core::Errno;

struct ReadLimit {
  const core::FileId file;
  const std::string path;
  std::atomic<uint64_t> shown_bytes;
};

// Calls `use` with the limit, inside EnterCore, unless `fd` turns out to have
// none.
template <typename Use>
Errno WithLimit(int fd, const Use& use) {
  // Judging a file takes table_mutex, which a fork handler may have already.
  if (core::Mutex::IsAnyHeldByThisThread()) return 0;
  const auto use_if_current = [&](ReadLimit* limit) {
    if (core::IsOpenOn(fd, limit->file)) return use(limit);
    // The number was closed and reused unseen.
    RetireSlot<kLimited>(fd, limit);
    return 0;
  };
  return WithSlot<kLimited, ReadLimit>(fd, use_if_current).value_or(0);
}

Errno Rejudge(int fd, ReadLimit* limit) {
  const CachedReads cached_reads(fd);
  uint64_t shown_bytes = 0;
  const Errno error = core::ShownSizeOf(fd, limit->path, &shown_bytes);
  if (error == 0) limit->shown_bytes = shown_bytes;
  // If the directory is gone, no writer can come, and the limit stands.
  return error == ENOENT ? 0 : error;
}

}  // namespace

Errno LimitReads(int fd, const std::string& path, uint64_t shown_bytes) {
  if (static_cast<unsigned>(fd) >= kMaxDescriptors) return EMFILE;
  struct stat status {};
  if (Errno error = core::StatOf(fd, &status)) return error;
  // The host may change its working directory.
  auto* limit = new ReadLimit{
      core::IdOf(status), core::WithResolvedParent(path), {shown_bytes}};
  SetSlot(fd, reinterpret_cast<uintptr_t>(limit) | kLimited);
  return 0;
}

void ForgetReadLimit(int fd) {
  WithSlot<kLimited, ReadLimit>(fd, [&](ReadLimit* limit) {
    RetireSlot<kLimited>(fd, limit);
    return 0;
  });
}

Errno LimitCount(int fd, std::optional<off_t> at, size_t* bytes) {
  return WithLimit(fd, [&](ReadLimit* limit) {
    const uint64_t from = at ? *at : core::OffsetOf(fd);
    const auto room = [&] {
      return std::max<uint64_t>(from, limit->shown_bytes) - from;
    };
    if (Errno error = *bytes > room() ? Rejudge(fd, limit) : 0) return error;
    *bytes = std::min<uint64_t>(*bytes, room());
    return 0;
  });
}

Errno LimitSize(int fd, struct stat* status) {
  return WithLimit(fd, [&](ReadLimit* limit) {
    if (core::IdOf(*status) != limit->file) return 0;
    if (Errno error = Rejudge(fd, limit)) return error;
    status->st_size = static_cast<off_t>(limit->shown_bytes);
    return 0;
  });
}

Errno LimitSeek(int fd, off_t* offset, int* whence) {
  if (*whence != SEEK_END && *whence != SEEK_DATA && *whence != SEEK_HOLE) {
    return 0;
  }
  return WithLimit(fd, [&](ReadLimit* limit) {
    if (Errno error = Rejudge(fd, limit)) return error;
    const uint64_t end = limit->shown_bytes;
    const auto given = static_cast<uint64_t>(*offset);
    if (*whence != SEEK_END && given >= end) return ENXIO;
    // Any file may claim to have no hole before its end.
    if (*whence == SEEK_HOLE) *offset = static_cast<off_t>(end);
    if (*whence == SEEK_END) *offset = static_cast<off_t>(end + given);
    *whence = SEEK_SET;
    return 0;
  });
}

CachedReads::CachedReads(int fd) : fd_(fd), flags_(fcntl(fd, F_GETFL)) {
  if ((flags_ & O_DIRECT) != 0) fcntl(fd_, F_SETFL, flags_ & ~O_DIRECT);
}

CachedReads::~CachedReads() {
  if ((flags_ & O_DIRECT) != 0) fcntl(fd_, F_SETFL, flags_);
}

}  // namespace prewal::preload
