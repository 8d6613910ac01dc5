#include "env/preload/adoption.h"

#include <fcntl.h>
#include <unistd.h>

#include "env/core/format/log_format.h"
#include "env/core/os/names.h"
#include "env/preload/databases.h"
#include "env/preload/host.h"
#include "env/preload/paths.h"

namespace prewal::preload {
namespace {

std::string PathOrWarning(int fd) {
  std::string path = core::WalPathOf(fd);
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

core::Errno Candidate::Open(const char* path, int flags, const RealOpen& open,
                            int* fd, std::unique_ptr<Candidate>* result) {
  const auto open_as = [&](const std::string& name, core::ScopedFd* file) {
    // A move, and readers in this process, read through this descriptor.
    int opened = open(name.c_str(), (flags & ~O_ACCMODE) | O_RDWR);
    if (opened < 0) opened = open(name.c_str(), flags);
    *file = core::ScopedFd(opened);
    return opened < 0 ? errno : 0;
  };
  auto candidate = std::make_unique<Candidate>();
  core::ScopedFd file;
  const bool is_in_database =
      HasLockBeside(path) || core::Directory::Containing(path)->is_open();
  if (core::Errno error =
          core::NewWal::Open(path, open_as, options(), /*allow_fallocate=*/true,
                             is_in_database, &file, &candidate->new_wal)) {
    return error;
  }
  *fd = file.Release();
  if (candidate->new_wal.state) {
    candidate->id = candidate->new_wal.state->name.id;
    *result = std::move(candidate);
  }
  return 0;
}

std::unique_ptr<core::WalWriter> Adopt(int fd, Candidate* candidate) {
  const std::string path = PathOrWarning(fd);
  struct stat status {};
  const int flags = fcntl(fd, F_GETFL);
  if (!core::WalNumber(path) || core::StatOf(fd, &status) != 0 ||
      core::IdOf(status) != candidate->id) {
    return nullptr;
  }
  const bool is_untouched =
      status.st_size == 0 && candidate->new_wal.state->file.end() == 0 &&
      lseek(fd, 0, SEEK_CUR) == 0 &&
      (flags & (O_ACCMODE | O_APPEND | O_DIRECT | O_DSYNC)) == O_RDWR &&
      !WasReadWhileEmpty(candidate->id);
  const bool is_joining = candidate->IsWrittenElsewhere();
  if (!is_untouched && !is_joining) return nullptr;

  core::LiveWal::Config config = {options(), Sink()};
  config.borrows_descriptor = true;
  config.may_be_a_copy = MayBeACopy(path);
  auto adopted = std::make_unique<core::WalWriter>();
  core::ScopedFd loan(fd);
  core::Errno error = ENOMEM;
  core::RunNoThrow([&] {
    error = core::WalWriter::Adopt(&loan, path, std::move(candidate->new_wal),
                                   config, adopted.get());
  });
  loan.Release();
  if (error != 0) return nullptr;
  // What the engine has preallocated must come back after a trim.
  if (!is_joining && status.st_blocks * 512 > status.st_blksize) {
    static_cast<void>((*adopted)->Reserve(0, status.st_blocks * 512));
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

}  // namespace prewal::preload
