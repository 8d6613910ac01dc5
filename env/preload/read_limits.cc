#include "env/preload/read_limits.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "env/core/wal_reader.h"
#include "env/preload/host.h"

namespace prewal::preload {
namespace {

using core::Errno;

struct Limit {
  core::FileId file;
  std::string path;
  uint64_t shown_bytes = 0;
};

// By descriptor. An entry counts only while has_read_limit says so.
std::map<int, Limit>& Limits() PREWAL_REQUIRES(core::table_mutex) {
  static auto* const limits = new std::map<int, Limit>;
  return *limits;
}

// Calls `use` with the limit, inside EnterCore, unless `fd` turns out to have
// none. `use` may call Rejudge.
template <typename Use>
Errno WithLimit(int fd, const Use& use) {
  // A signal handler may have interrupted the holder of the table.
  if (!IsHostCall() || core::Mutex::IsAnyHeldByThisThread()) return 0;
  return EnterCore([&] {
    Limit limit;
    {
      const core::MutexLock lock(&core::table_mutex);
      limit = Limits()[fd];
    }
    // The number may have been closed and reused unseen.
    struct stat status {};
    if (fstat(fd, &status) == 0 && core::IdOf(status) == limit.file) {
      return use(&limit);
    }
    has_read_limit[fd] = false;
    return 0;
  });
}

Errno Rejudge(int fd, Limit* limit) {
  const CachedReads cached_reads(fd);
  uint64_t shown_bytes = 0;
  if (Errno error = core::ShownSizeOf(fd, limit->path, &shown_bytes)) {
    // No writer comes to a directory that is gone.
    return error == ENOENT ? 0 : error;
  }
  limit->shown_bytes = shown_bytes;
  const core::MutexLock lock(&core::table_mutex);
  Limit& stored = Limits()[fd];
  if (stored.file == limit->file) stored.shown_bytes = shown_bytes;
  return 0;
}

}  // namespace

Errno LimitReads(int fd, const std::string& path, uint64_t shown_bytes) {
  if (static_cast<unsigned>(fd) >= kMaxDescriptors) return EMFILE;
  struct stat status {};
  if (Errno error = core::StatOf(fd, &status)) return error;
  // The host may change its working directory.
  Limit limit = {core::IdOf(status),
                 core::Resolved(core::ParentOf(path)) + "/" +
                     path.substr(path.rfind('/') + 1),
                 shown_bytes};
  const core::MutexLock lock(&core::table_mutex);
  Limits()[fd] = std::move(limit);
  has_read_limit[fd] = true;
  return 0;
}

void ForgetReadLimit(int fd) {
  if (IsHostCall()) has_read_limit[fd] = false;
}

Errno LimitCount(int fd, std::optional<off_t> at, size_t* bytes) {
  return WithLimit(fd, [&](Limit* limit) {
    const uint64_t from = at ? *at : core::OffsetOf(fd);
    const auto room = [&] { return std::max(from, limit->shown_bytes) - from; };
    if (Errno error = *bytes > room() ? Rejudge(fd, limit) : 0) return error;
    *bytes = std::min<uint64_t>(*bytes, room());
    return 0;
  });
}

Errno LimitSize(int fd, struct stat* status) {
  return WithLimit(fd, [&](Limit* limit) {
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
  return WithLimit(fd, [&](Limit* limit) {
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
