#include "env/preload/unserved.h"

#include <fcntl.h>

#include "env/core/format/log_scan.h"
#include "env/core/live/live_table.h"
#include "env/core/os/kernel.h"
#include "env/core/report/metrics_file.h"
#include "env/preload/databases.h"
#include "env/preload/host.h"
#include "env/preload/locks.h"
#include "env/preload/paths.h"
#include "prewal/export.h"

// The plugin and the Env define it. To ask dlsym would change the host's
// dlerror.
extern "C" PREWAL_EXPORT __attribute__((weak)) const char* prewal_version();

namespace prewal::preload {
namespace {

using core::Reason;

// One sync in so many is looked at, and counts for all of them.
constexpr uint32_t kSyncsPerSample = 16;

// What is known of the file that a descriptor syncs. Descriptors that share an
// entry only delay each other's report.
struct SyncedFile {
  std::atomic<uint64_t> id{0};  // Of the file at the last sample.
  std::atomic<uint32_t> syncs{0};
  // kEmpty until the file is judged; kNone if it is none of our concern.
  std::atomic<Reason> reason{Reason::kNone};
};
SyncedFile synced_files[4096];

SyncedFile& SyncedFileOf(int fd) {
  return synced_files[static_cast<unsigned>(fd) % std::size(synced_files)];
}

bool StartsWithARecord(const std::string& path) {
  core::ScopedFd file;
  bool has_fragment = false;
  return file.Open(path, O_RDONLY) == 0 &&
         core::HasFragmentAt(file.get(), 0, &has_fragment) == 0 && has_fragment;
}

Reason WhyUnserved(int fd, const std::string& path, const core::FileId& id) {
  // The plugin and the Env report their own WALs, and would take our open for a
  // reader's. A program that links them statically may export no symbol. And
  // reading a file that the host has locked would release that lock.
  if (&prewal_version != nullptr || core::IsPluginOwned(fd) ||
      OwnUseOf(id).value_or(OwnUse()).locks) {
    return Reason::kNone;
  }
  if (!StartsWithARecord(path))
    return HasLockBeside(path) ? Reason::kNotALog : Reason::kNone;
  const int flags = fcntl(fd, F_GETFL);
  if ((flags & O_APPEND) != 0) return Reason::kAppendMode;
  return (flags & (O_DIRECT | O_DSYNC)) != 0 ? Reason::kDirectIo
                                             : Reason::kUnseenWrites;
}

std::shared_ptr<core::Directory> ReportUnserved(int fd, const std::string& path,
                                                Reason reason) {
  std::shared_ptr<core::Directory> directory =
      core::Directory::Containing(path);
  if (!directory->was_opened()) {
    directory->Open(options(), Sink(), core::IdentifyVolume(fd).file_system,
                    /*may_be_a_copy=*/false);
  }
  core::MetricsFile::Keep(options().metrics_file, directory);
  directory->Reveal();
  // Keep the reason of a newer WAL, or of the call that ended pre-sizing.
  const Reason shown = directory->ShownReason();
  if (core::LiveIn(directory.get()).empty() &&
      (reason != Reason::kUnseenWrites ||
       (shown != Reason::kOtherUse && shown != Reason::kRecycled))) {
    directory->Report(reason);
  }
  directory->DeliverNotes(Sink());
  return directory;
}

}  // namespace

bool IsSampledSync(int fd) {
  return ++SyncedFileOf(fd).syncs % kSyncsPerSample == 0;
}

void CountUnservedSync(int fd, uint64_t start_nanos) {
  const core::SyncRecord sync = {false, 0, start_nanos,
                                 core::kernel().NowNanos()};
  PathBuffer buffer;
  const char* const path = PathOf(fd, &buffer);
  if (!IsWalCall(path)) return;
  EnterCore([&] {
    SyncedFile& synced = SyncedFileOf(fd);
    struct stat status {};
    if (core::Errno error = core::StatOf(fd, &status)) return error;
    // A file counts from its second sample, since a copy of a WAL is synced
    // only once. The next WAL may get the same inode, but not the same number.
    const uint64_t id = status.st_ino ^ *core::WalNumber(path) << 32;
    if (synced.id.exchange(id) != id) {
      synced.reason = Reason::kEmpty;
      return 0;
    }
    const bool is_new = synced.reason == Reason::kEmpty;
    if (is_new) synced.reason = WhyUnserved(fd, path, core::IdOf(status));
    if (synced.reason == Reason::kNone) return 0;
    const auto directory = is_new ? ReportUnserved(fd, path, synced.reason)
                                  : core::Directory::Containing(path);
    for (uint32_t i = 0; i < kSyncsPerSample; ++i)
      directory->counters().AddSync(sync);
    return 0;
  });
}

void NoteWritableMapping(int fd) {
  PathBuffer buffer;
  const char* const path = PathOf(fd, &buffer);
  if (!IsWalCall(path)) return;
  EnterCore([&] {
    if (HasLockBeside(path)) ReportUnserved(fd, path, Reason::kMemoryMapped);
    return 0;
  });
}

}  // namespace prewal::preload
