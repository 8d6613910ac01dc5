#include "tests/simulation/recorder.h"

#include <fcntl.h>
#include <linux/magic.h>

#include <atomic>
#include <string>

#include "env/core/format/log_format.h"
#include "env/core/os/names.h"

namespace prewal::test {
namespace {

// Shared by all recorders, since one model may take the events of several.
std::atomic<uint64_t> last_file{DiskEvent::kDirectory};

const char* PathIn(const Call& call) {
  return static_cast<const char*>(call.data);
}

std::string BaseName(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

bool IsWalOrDraft(const std::string& name) {
  return core::WalNumber(name) ||
         name.find(core::DraftOf(".log")) != std::string::npos;
}

}  // namespace

Recorder::Recorder(HookedKernel& kernel) {
  hook_.emplace(kernel, [this](Call& call, const Proceed& proceed) {
    return Record(call, proceed);
  });
}

std::vector<DiskEvent> Recorder::Events() {
  const std::lock_guard lock(mutex_);
  return events_;
}

size_t Recorder::CountEvents() {
  const std::lock_guard lock(mutex_);
  return events_.size();
}

std::optional<uint64_t> Recorder::FileOf(const struct stat& status) const {
  if (S_ISDIR(status.st_mode)) return DiskEvent::kDirectory;
  const auto file = files_.find(core::IdOf(status));
  if (file == files_.end()) return std::nullopt;
  return file->second;
}

void Recorder::RecordOpen(const Call& call, int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return;
  const bool is_unnamed = (call.flags & O_TMPFILE) == O_TMPFILE;
  const std::string name = is_unnamed ? "" : BaseName(PathIn(call));
  // Inode numbers are used again.
  files_.erase(core::IdOf(status));
  if (!is_unnamed && !IsWalOrDraft(name)) return;
  const uint64_t file = files_[core::IdOf(status)] = ++last_file;
  events_.push_back({DiskEvent::kOpen, file, 0, "", name});
}

void Recorder::RecordChangeOfName(const Call& call) {
  DiskEvent event = {DiskEvent::kUnlink};
  event.name = BaseName(call.op == Op::kLink ? call.new_path : PathIn(call));
  if (!IsWalOrDraft(event.name)) return;
  if (call.op == Op::kRename) {
    event.kind = call.flags == core::kRenameExchange ? DiskEvent::kExchange
                                                     : DiskEvent::kRename;
    event.new_name = BaseName(call.new_path);
    event.value = HookedKernel::Get().file_system_magic == XFS_SUPER_MAGIC;
  } else if (struct stat status{};
             call.op == Op::kLink && stat(call.new_path, &status) == 0) {
    event.kind = DiskEvent::kLink;
    event.file = files_.at(core::IdOf(status));
  }
  events_.push_back(event);
}

ssize_t Recorder::Record(const Call& call, const Proceed& proceed) {
  if (call.op == Op::kDup3) {
    const std::lock_guard alone(descriptors_mutex_);
    return proceed();
  }
  const std::shared_lock no_dup3(descriptors_mutex_);
  const bool writes_back = call.IsSync() || call.op == Op::kSyncFileRange;
  std::unique_lock lock(mutex_);
  std::optional<uint64_t> file;
  if (struct stat status{};
      (writes_back || call.op == Op::kPwrite || call.op == Op::kFtruncate) &&
      fstat(call.fd, &status) == 0) {
    file = FileOf(status);
  }
  const uint64_t sync_number = events_.size();
  if (file && call.IsSync()) {
    events_.push_back({DiskEvent::kSyncBegin, *file, sync_number});
  }
  lock.unlock();
  const ssize_t result = proceed();
  const int error = errno;

  lock.lock();
  if (result < 0) {
    if (file && writes_back && error != EINTR) {
      events_.push_back({DiskEvent::kSyncFailure, *file});
    }
  } else if (call.op == Op::kOpen) {
    RecordOpen(call, static_cast<int>(result));
  } else if (call.op == Op::kLink || call.op == Op::kRename ||
             call.op == Op::kUnlink) {
    RecordChangeOfName(call);
  } else if (file && call.op == Op::kPwrite) {
    events_.push_back(
        {DiskEvent::kWrite, *file, call.offset,
         std::string(static_cast<const char*>(call.data), result)});
  } else if (file && call.op == Op::kFtruncate) {
    events_.push_back({DiskEvent::kResize, *file, call.offset});
  } else if (file && call.IsSync()) {
    events_.push_back({call.op == Op::kFsync ? DiskEvent::kFullSyncEnd
                                             : DiskEvent::kDataSyncEnd,
                       *file, sync_number});
  }
  errno = error;
  return result;
}

}  // namespace prewal::test
