#include "env/rocksdb/file_system.h"

#include <fcntl.h>

#include <utility>

#include "env/core/crashed/leftover.h"
#include "env/core/format/log_format.h"
#include "env/core/live/live_table.h"
#include "env/core/wal_reader.h"
#include "env/core/wal_writer.h"
#include "env/rocksdb/sequential_wal.h"
#include "env/rocksdb/wal_intent.h"
#include "env/rocksdb/writable_wal.h"

namespace prewal {
namespace {

using rdb::FileOptions;
using rdb::FSWritableFile;
using rdb::IODebugContext;
using rdb::IOOptions;
using rdb::IOStatus;

constexpr char kWhileTrimming[] = "While removing the padding of a WAL";

// Makes the file at `path` a stock one before the engine writes to it.
IOStatus MakePlain(const std::string& path, core::Reason reason) {
  core::Errno error = core::SealIfLive(path, reason);
  if (error == 0) error = core::TrimLeftover(path);
  return ToStatus(error, kWhileTrimming, path);
}

}  // namespace

bool PrewalFileSystem::IsOurs(const std::string& path) const {
  return core::WalNumber(path) && target_->IsInstanceOf("PosixFileSystem");
}

IOStatus PrewalFileSystem::SealIfLive(const std::string& path) const {
  return Guarded([&] {
    if (!IsOurs(path)) return IOStatus::OK();
    return ToStatus(core::SealIfLive(path, core::Reason::kOtherUse),
                    kWhileTrimming, path);
  });
}

FileOptions PrewalFileSystem::OptimizeForLogWrite(
    const FileOptions& options, const rdb::DBOptions& db_options) const {
  FileOptions optimized = target_->OptimizeForLogWrite(options, db_options);
  AnnounceWal(db_options, &optimized);
  return optimized;
}

IOStatus PrewalFileSystem::NewWritableFile(
    const std::string& path, const FileOptions& options,
    std::unique_ptr<FSWritableFile>* result, IODebugContext* dbg) {
  return Guarded([&] {
    const ScopedAnnouncement announcement;
    if (IOStatus status = SealIfLive(path); !status.ok()) return status;
    const std::optional<WalLog> log = AnnouncedWal(options, options_);
    const core::LogSink sink = log ? log->sink : nullptr;
    if (IsOurs(path)) {
      if (const core::Errno error = core::CutHiddenTears(path, sink)) {
        return ToStatus(error, "While truncating the torn WAL before", path);
      }
      if (log) return CreateWal(path, options, *log, result, dbg);
    }
    if (sink && core::WalNumber(path)) {
      sink(core::Severity::kWarning,
           std::string("prewal: not pre-sizing (forwarded): it acts only "
                       "directly over the POSIX file system, not over ") +
               target_->Name());
    }
    return target_->NewWritableFile(path, options, result, dbg);
  });
}

IOStatus PrewalFileSystem::CreateWal(const std::string& path,
                                     const FileOptions& options,
                                     const WalLog& log,
                                     std::unique_ptr<FSWritableFile>* result,
                                     IODebugContext* dbg) {
  // RocksDB creates the file, so permissions, errors and statistics are its
  // own.
  const auto open = [&](const std::string& name, core::ScopedFd* file) {
    std::unique_ptr<FSWritableFile> created;
    return target_->NewWritableFile(name, options, &created, dbg).ok()
               ? file->Open(name, O_RDWR)
               : EIO;
  };
  core::LiveWal::Config config = {options_, log.sink, options.allow_fallocate};
  config.sink_runs_host_code = log.runs_host_code;
  core::WalWriter writer;
  if (!options.use_direct_writes && !options.use_mmap_writes &&
      core::WalWriter::Open(path, open, config, &writer) == 0) {
    // Later, this sync would queue behind those of the memtable's flush. After
    // an error the first append tries again.
    if (AnnouncedWalTakesOver()) {
      static_cast<void>(core::RetireOlderWals(writer->directory(), path));
    }
    // A commit in memory takes microseconds, so even counting it would slow it.
    const bool is_in_memory =
        options_.mode == Mode::kAuto &&
        writer->volume().objection == core::Reason::kMemoryFs;
    if (is_in_memory) {
      return target_->NewWritableFile(path, options, result, dbg);
    }
    *result = NewWritableWal(std::move(writer), path, options);
    return IOStatus::OK();
  }
  IOStatus status = target_->NewWritableFile(path, options, result, dbg);
  if (!status.ok()) return status;
  status =
      ToStatus(core::ForwardNewWal(path, core::Reason::kForwarded, log.sink),
               kWhileTrimming, path);
  if (!status.ok()) result->reset();
  return status;
}

IOStatus PrewalFileSystem::ReopenWritableFile(
    const std::string& path, const FileOptions& options,
    std::unique_ptr<FSWritableFile>* result, IODebugContext* dbg) {
  return Guarded([&] {
    const ScopedAnnouncement announcement;
    if (IsOurs(path)) {
      // Recovery is about to make the same cut, but would not sync it.
      IOStatus status = MakePlain(path, core::Reason::kOtherUse);
      if (const auto log = AnnouncedWal(options, options_)) {
        core::Directory::Containing(path)->DeliverNotes(log->sink);
      }
      if (!status.ok()) return status;
    }
    return target_->ReopenWritableFile(path, options, result, dbg);
  });
}

IOStatus PrewalFileSystem::ReuseWritableFile(
    const std::string& path, const std::string& old_path,
    const FileOptions& options, std::unique_ptr<FSWritableFile>* result,
    IODebugContext* dbg) {
  return Guarded([&] {
    const ScopedAnnouncement announcement;
    if (IsOurs(path)) {
      // A recycled file is overwritten in place already, and needs no padding.
      const auto log = AnnouncedWal(options, options_);
      const core::Errno error = core::ForwardNewWal(
          path, core::Reason::kRecycled, log ? log->sink : nullptr);
      IOStatus status = error != 0 ? ToStatus(error, kWhileTrimming, path)
                                   : MakePlain(old_path, core::Reason::kClosed);
      if (!status.ok()) return status;
    }
    return target_->ReuseWritableFile(path, old_path, options, result, dbg);
  });
}

IOStatus PrewalFileSystem::NewSequentialFile(
    const std::string& path, const FileOptions& options,
    std::unique_ptr<rdb::FSSequentialFile>* result, IODebugContext* dbg) {
  return Guarded([&] {
    result->reset();
    if (core::IsCurrentFile(path)) {
      // A secondary in this process reads the WAL through us, so its open must
      // not be taken for an outsider's.
      const core::OpenWatch::OwnOpen own_open;
      return target_->NewSequentialFile(path, options, result, dbg);
    }
    std::unique_ptr<core::WalReader> reader;
    if (IsOurs(path)) {
      if (const core::Errno error = core::WalReader::Open(path, &reader)) {
        return ToStatus(error, "While opening a file for sequentially reading",
                        path);
      }
    }
    if (!reader) return target_->NewSequentialFile(path, options, result, dbg);
    *result = std::make_unique<SequentialWal>(std::move(reader), path);
    return IOStatus::OK();
  });
}

IOStatus PrewalFileSystem::GetFileSize(const std::string& path,
                                       const IOOptions& options, uint64_t* size,
                                       IODebugContext* dbg) {
  return Guarded([&] {
    if (!IsOurs(path)) return target_->GetFileSize(path, options, size, dbg);
    const core::Errno error = core::ShownSize(path, size);
    if (error != 0) *size = 0;
    return ToStatus(error, "while stat a file for size", path);
  });
}

IOStatus PrewalFileSystem::GetChildrenFileAttributes(
    const std::string& directory, const IOOptions& options,
    std::vector<rdb::FileAttributes>* result, IODebugContext* dbg) {
  if (!target_->IsInstanceOf("PosixFileSystem")) {
    return target_->GetChildrenFileAttributes(directory, options, result, dbg);
  }
  // The generic version, which POSIX uses too, goes through our GetFileSize.
  // NOLINTNEXTLINE(bugprone-parent-virtual-call)
  return FileSystem::GetChildrenFileAttributes(directory, options, result, dbg);
}

IOStatus PrewalFileSystem::RenameFile(const std::string& from,
                                      const std::string& to,
                                      const IOOptions& options,
                                      IODebugContext* dbg) {
  if (IOStatus status = SealIfLive(from); !status.ok()) return status;
  return target_->RenameFile(from, to, options, dbg);
}

IOStatus PrewalFileSystem::LinkFile(const std::string& from,
                                    const std::string& to,
                                    const IOOptions& options,
                                    IODebugContext* dbg) {
  if (IOStatus status = SealIfLive(from); !status.ok()) return status;
  return target_->LinkFile(from, to, options, dbg);
}

IOStatus PrewalFileSystem::Truncate(const std::string& path, size_t size,
                                    const IOOptions& options,
                                    IODebugContext* dbg) {
  if (IOStatus status = SealIfLive(path); !status.ok()) return status;
  return target_->Truncate(path, size, options, dbg);
}

}  // namespace prewal
