#include "plugin/preload/adoption.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>

#include "env/core/format/log_format.h"
#include "plugin/preload/host.h"
#include "plugin/preload/paths.h"

namespace prewal::preload {
namespace {

std::string PathOf(int fd) {
  const std::string link = "/proc/thread-self/fd/" + std::to_string(fd);
  std::string path(PATH_MAX, '\0');
  const ssize_t bytes = readlink(link.c_str(), path.data(), path.size());
  path.resize(bytes < 0 ? 0 : bytes);
  if (const core::LogSink sink = Sink(); sink && bytes < 0) {
    sink(core::Severity::kWarning,
         "prewal: appending plainly (forwarded): the preload needs /proc");
  }
  return path;
}

}  // namespace

bool BeginsLikeALog(std::string_view first_bytes) {
  return core::StartsWithValidFragment(
      first_bytes.substr(0, core::kBlockBytes));
}

std::optional<AdoptedWal> AdoptedWal::Adopt(int fd, uint64_t fork_count) {
  const std::string path = PathOf(fd);
  struct stat status {};
  const int flags = fcntl(fd, F_GETFL);
  if (!core::WalNumber(path) || core::StatOf(fd, &status) != 0 ||
      status.st_size != 0 || lseek(fd, 0, SEEK_CUR) != 0 ||
      (flags & (O_APPEND | O_DIRECT | O_DSYNC)) != 0 ||
      (flags & O_ACCMODE) == O_RDONLY ||
      WasReadWhileEmpty(core::IdOf(status))) {
    return std::nullopt;
  }

  core::Segment::Config config = {options()};
  config.borrows_descriptor = true;
  config.may_be_a_copy =
      access((core::ParentOf(path) + "LOCK").c_str(), F_OK) != 0;
  AdoptedWal wal;
  wal.fd_ = fd;
  wal.id_ = core::IdOf(status);
  wal.adopter_pid_ = getpid();
  wal.descriptor_flags_ = fcntl(fd, F_GETFD);
  core::ScopedFd loan(fd);
  core::Survive([&] {
    static_cast<void>(core::WalWriter::Adopt(&loan, path, fork_count, config,
                                             Sink(), &wal.writer_));
  });
  loan.Release();
  if (!wal.writer_) return std::nullopt;
  // A spawned program that inherited the descriptor would keep its lease alive.
  fcntl(fd, F_SETFD, wal.descriptor_flags_ | FD_CLOEXEC);
  // What the engine has preallocated must come back after a trim.
  if (status.st_blocks * 512 > status.st_blksize) {
    static_cast<void>(wal.writer_->Reserve(0, status.st_blocks * 512));
  }
  return wal;
}

core::Errno Decline(int fd, core::Reason reason) {
  const std::string path = PathOf(fd);
  if (!core::WalNumber(path)) return 0;
  // Any other file that is named like a WAL is none of the operator's concern.
  if (const core::LogSink sink = Sink();
      sink && reason != core::Reason::kNotALog) {
    sink(core::Severity::kInfo, std::string("prewal: leaving ") + path +
                                    " plain (" + core::Describe(reason).name +
                                    ")");
  }
  return ForwardWal(path, reason);
}

bool AdoptedWal::IsStillTheWal() const {
  if (getpid() == adopter_pid_) return true;
  struct stat status {};
  if (core::StatOf(fd_, &status) != 0) return false;
  const bool is_placeholder = (fcntl(fd_, F_GETFL) & O_PATH) != 0;
  return is_placeholder || core::IdOf(status) == id_;
}

core::Errno AdoptedWal::Seal(core::Reason reason) {
  // In a forked child this also puts the file back in its placeholder's place.
  return writer_->fd() < 0 ? EIO : writer_->Seal(reason);
}

core::Errno AdoptedWal::HandBack() {
  const bool is_still_the_wal = IsStillTheWal();
  const core::Errno error = writer_->Close();
  if (!is_still_the_wal) return error;
  // Even before a close, which may fail or spare other threads' descriptors.
  // Not to our own end: a parent may share the offset, and have written since.
  lseek(fd_, 0, SEEK_END);
  fcntl(fd_, F_SETFD, descriptor_flags_);
  return error;
}

}  // namespace prewal::preload
