#include "tools/fanotify.h"

#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cstring>

#include "tools/failure.h"

namespace prewal::tools {
namespace {

constexpr uint64_t kNamingEvents = FAN_CREATE | FAN_DELETE | FAN_MOVE;

int NewFanotifyGroup(unsigned flags) {
  return fanotify_init(flags | FAN_CLOEXEC | FAN_NONBLOCK,
                       O_RDONLY | O_LARGEFILE | O_CLOEXEC);
}

core::Errno SetMark(int group, const std::string& path, uint64_t events,
                    bool is_on) {
  return core::Retry([&] {
    return fanotify_mark(group, is_on ? FAN_MARK_ADD : FAN_MARK_REMOVE, events,
                         AT_FDCWD, path.c_str());
  });
}

// The file system's id and then the handle, as an event has them.
std::string HandleKey(const void* fsid, const file_handle* handle) {
  return std::string(static_cast<const char*>(fsid), sizeof(fsid_t)) +
         std::string(reinterpret_cast<const char*>(handle),
                     sizeof(*handle) + handle->handle_bytes);
}

}  // namespace

DirectoryOpens::DirectoryOpens() : group_(NewFanotifyGroup(FAN_CLASS_CONTENT)) {
  if (fd() < 0 && errno == EPERM) {
    throw Failure(ExitCode::kFailed,
                  "the guard must run as root, with CAP_SYS_ADMIN; the "
                  "database's own user can run 'prewal pause DIR -- COMMAND'");
  }
  Check(fd() < 0 ? errno : 0, "use", "fanotify");
  spare_.emplace(dup(fd()));
  Check(spare_->get() < 0 ? errno : 0, "reserve", "a descriptor");
}

core::Errno DirectoryOpens::Watch(const std::string& path, bool is_on) const {
  return SetMark(fd(), path, FAN_OPEN_PERM | FAN_ONDIR, is_on);
}

std::optional<DirectoryOpens::Open> DirectoryOpens::Next() {
  spare_.reset();
  fanotify_event_metadata event{};
  const bool has_event =
      read(fd(), &event, sizeof(event)) == sizeof(event) && event.fd >= 0;
  spare_.emplace(dup(fd()));
  if (!has_event) return std::nullopt;
  return Open{core::ScopedFd(event.fd), event.pid, spare_->get() >= 0};
}

void DirectoryOpens::Allow(const Open& open) const {
  const fanotify_response response = {open.directory.get(), FAN_ALLOW};
  // This fails only if the opener has been killed.
  core::Retry([&] { return write(fd(), &response, sizeof(response)); });
}

FileOpens::FileOpens() : group_(NewFanotifyGroup(FAN_CLASS_CONTENT)) {}

void FileOpens::Watch(const std::string& path) const {
  SetMark(fd(), path, FAN_OPEN_PERM, true);
}

void FileOpens::UnwatchAll() const {
  fanotify_mark(fd(), FAN_MARK_FLUSH, 0, AT_FDCWD, nullptr);
}

std::string FileNotices::KeyOf(int directory_fd) {
  constexpr int kAtHandleFid = 0x200;  // For overlayfs, from Linux 6.6 on.
  struct statfs volume {};
  if (fstatfs(directory_fd, &volume) != 0) return "";
  for (const int flags : {kAtHandleFid, 0}) {
    alignas(file_handle) char bytes[sizeof(file_handle) + MAX_HANDLE_SZ] = {};
    auto* handle = reinterpret_cast<file_handle*>(bytes);
    handle->handle_bytes = MAX_HANDLE_SZ;
    int mount_id = 0;
    if (name_to_handle_at(directory_fd, "", handle, &mount_id,
                          AT_EMPTY_PATH | flags) == 0) {
      return HandleKey(&volume.f_fsid, handle);
    }
  }
  return "";
}

FileNotices::FileNotices()
    : group_(NewFanotifyGroup(FAN_CLASS_NOTIF | FAN_REPORT_DFID_NAME)) {}

core::Errno FileNotices::Watch(const std::string& path, bool is_on) const {
  return SetMark(fd(), path, FAN_OPEN | kNamingEvents | FAN_EVENT_ON_CHILD,
                 is_on);
}

std::vector<FileNotices::Notice> FileNotices::Next() const {
  alignas(fanotify_event_metadata) char bytes[8192];
  const ssize_t end = read(fd(), bytes, sizeof(bytes));
  std::vector<Notice> notices;
  fanotify_event_metadata event{};
  for (ssize_t at = 0; at < end; at += event.event_len) {
    std::memcpy(&event, bytes + at, sizeof(event));  // Only 4-byte aligned.
    if (event.event_len == event.metadata_len) continue;  // An overflow.
    const auto* info = reinterpret_cast<const fanotify_event_info_fid*>(
        bytes + at + event.metadata_len);
    if (info->hdr.info_type != FAN_EVENT_INFO_TYPE_DFID_NAME) continue;
    const auto* handle = reinterpret_cast<const file_handle*>(info->handle);
    notices.push_back(
        {HandleKey(&info->fsid, handle),
         reinterpret_cast<const char*>(handle->f_handle) + handle->handle_bytes,
         event.pid, (event.mask & FAN_OPEN) != 0,
         (event.mask & kNamingEvents) != 0});
  }
  return notices;
}

}  // namespace prewal::tools
