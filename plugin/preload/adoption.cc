#include "plugin/preload/adoption.h"

#include <fcntl.h>
#include <unistd.h>

#include "env/core/format/log_format.h"
#include "plugin/preload/databases.h"
#include "plugin/preload/host.h"
#include "plugin/preload/paths.h"

namespace prewal::preload {
namespace {

std::string PathOrWarning(int fd) {
  PathBuffer buffer;
  std::string path = PathOf(fd, &buffer);
  if (const core::LogSink sink = Sink(); sink && path.empty()) {
    sink(core::Severity::kWarning,
         "prewal: not pre-sizing (forwarded): the preload needs /proc");
  }
  return path;
}

}  // namespace

bool BeginsLikeALog(std::string_view first_bytes) {
  // A header may come alone. The core checks the fragment once it is whole.
  if (first_bytes.size() == core::kHeaderBytes) {
    const core::Role role = core::DecodeHeader(first_bytes).role();
    return role == core::Role::kWhole || role == core::Role::kFirst;
  }
  return core::StartsWithValidFragment(
      first_bytes.substr(0, core::kBlockBytes));
}

std::unique_ptr<AdoptedWal> AdoptedWal::Adopt(int fd, uint64_t fork_count) {
  const std::string path = PathOrWarning(fd);
  struct stat status {};
  const int flags = fcntl(fd, F_GETFL);
  if (!core::WalNumber(path) || core::StatOf(fd, &status) != 0 ||
      status.st_size != 0 || lseek(fd, 0, SEEK_CUR) != 0 ||
      (flags & (O_APPEND | O_DIRECT | O_DSYNC)) != 0 ||
      (flags & O_ACCMODE) == O_RDONLY ||
      WasReadWhileEmpty(core::IdOf(status))) {
    return nullptr;
  }

  core::LiveWal::Config config = {options(), Sink()};
  config.borrows_descriptor = true;
  config.may_be_a_copy = MayBeACopy(path);
  auto adopted = std::make_unique<AdoptedWal>();
  core::ScopedFd loan(fd);
  core::Errno error = ENOMEM;
  core::Survive([&] {
    error = core::WalWriter::Adopt(&loan, path, fork_count, config,
                                   &adopted->writer_);
  });
  loan.Release();
  if (error != 0) return nullptr;
  // A spawned program that inherited the descriptor would keep its lease alive.
  adopted->descriptor_flags_ = fcntl(fd, F_GETFD);
  fcntl(fd, F_SETFD, adopted->descriptor_flags_ | FD_CLOEXEC);
  // What the engine has preallocated must come back after a trim.
  if (status.st_blocks * 512 > status.st_blksize) {
    static_cast<void>(adopted->wal().Reserve(0, status.st_blocks * 512));
  }
  return adopted;
}

core::Errno Decline(int fd, core::Reason reason) {
  const std::string path = PathOrWarning(fd);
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

core::Errno AdoptedWal::Release() {
  const core::Errno error = writer_->Close();
  const int fd = writer_->descriptors().Checked();
  fcntl(fd, F_SETFD, descriptor_flags_);
  return error;
}

}  // namespace prewal::preload
