#include "env/rocksdb/writable_wal.h"

#include <fcntl.h>

#include <utility>

#include "env/core/os/kernel.h"
#include "rocksdb/iostats_context.h"
#include "rocksdb/perf_level.h"

namespace prewal {
namespace {

using rdb::IODebugContext;
using rdb::IOOptions;
using rdb::IOStatus;

class WritableWal final : public rdb::FSWritableFile {
 public:
  WritableWal(core::WalWriter writer, std::string path,
              const rdb::FileOptions& options)
      : FSWritableFile(options),
        writer_(std::move(writer)),
        path_(std::move(path)) {}

  ~WritableWal() override {
    WritableWal::Close({}, nullptr).PermitUncheckedError();
  }

  // The overload with verification data ends up in ours.
  using FSWritableFile::Append;

  IOStatus Append(const rdb::Slice& data, const IOOptions& /*options*/,
                  IODebugContext* /*dbg*/) override {
    return Run("While appending to file", [&] {
      constexpr auto kRelaxed = std::memory_order_relaxed;
      const uint64_t start = written_bytes_.load(kRelaxed);
      std::string_view rest(data.data(), data.size());
      const core::Errno error = writer_->Append(&rest);
      const uint64_t end = start + data.size() - rest.size();
      written_bytes_.store(end, kRelaxed);
      if (error == 0) size_bytes_.store(end, kRelaxed);
      return error;
    });
  }

  IOStatus Truncate(uint64_t size, const IOOptions& /*options*/,
                    IODebugContext* /*dbg*/) override {
    return Run("While ftruncate file", [&] {
      const core::Errno error = writer_->Truncate(size);
      if (error == 0) size_bytes_ = written_bytes_ = size;
      return error;
    });
  }

  IOStatus Close(const IOOptions& /*options*/,
                 IODebugContext* /*dbg*/) override {
    return Run("While closing file after writing",
               [&] { return writer_->Close(size_bytes_); });
  }

  IOStatus Flush(const IOOptions& /*options*/,
                 IODebugContext* /*dbg*/) override {
    return IOStatus::OK();
  }

  IOStatus Sync(const IOOptions& /*options*/,
                IODebugContext* /*dbg*/) override {
    return Run("While fdatasync",
               [&] { return writer_->Sync(core::SyncKind::kData); });
  }

  IOStatus Fsync(const IOOptions& /*options*/,
                 IODebugContext* /*dbg*/) override {
    return Run("While fsync",
               [&] { return writer_->Sync(core::SyncKind::kDataAndMetadata); });
  }

  bool IsSyncThreadSafe() const override { return true; }

  uint64_t GetFileSize(const IOOptions& /*options*/,
                       IODebugContext* /*dbg*/) override {
    return size_bytes_;
  }

  void SetWriteLifeTimeHint(rdb::Env::WriteLifeTimeHint hint) override {
    const uint64_t kernel_hint = hint;
    if (hint != write_hint_ &&
        core::kernel().Fcntl(writer_->descriptor().number(), F_SET_RW_HINT,
                             reinterpret_cast<intptr_t>(&kernel_hint)) == 0) {
      write_hint_ = hint;
    }
  }

  IOStatus InvalidateCache(size_t offset, size_t length) override {
    return Run("While fadvise NotNeeded", [&] {
      return posix_fadvise(writer_->descriptor().number(),
                           static_cast<off_t>(offset),
                           static_cast<off_t>(length), POSIX_FADV_DONTNEED);
    });
  }

  IOStatus Allocate(uint64_t offset, uint64_t length,
                    const IOOptions& /*options*/,
                    IODebugContext* /*dbg*/) override {
    const uint64_t start_nanos = core::kernel().NowNanos();
    IOStatus status = Run("While fallocate",
                          [&] { return writer_->Reserve(offset, length); });
    if (rdb::GetPerfLevel() >= rdb::kEnableTimeExceptForMutex) {
      rdb::get_iostats_context()->allocate_nanos +=
          core::kernel().NowNanos() - start_nanos;
    }
    return status;
  }

  IOStatus RangeSync(uint64_t offset, uint64_t bytes, const IOOptions& options,
                     IODebugContext* dbg) override {
    const core::Errno error = writer_->volume().ignores_range_sync
                                  ? ENOSYS
                                  : StartWriteBack(offset, bytes);
    if (error == ENOSYS) {
      return FSWritableFile::RangeSync(offset, bytes, options, dbg);
    }
    return Run("While sync_file_range", [&] { return error; });
  }

 private:
  template <typename Call>
  IOStatus Run(const char* action, const Call& call) {
    return Guarded([&] {
      const core::Errno error = call();
      return error == 0 ? IOStatus::OK() : ToStatus(error, action, path_);
    });
  }

  core::Errno StartWriteBack(uint64_t offset, uint64_t bytes) {
    unsigned flags = SYNC_FILE_RANGE_WRITE;
    if (strict_bytes_per_sync_) {
      flags |= SYNC_FILE_RANGE_WAIT_BEFORE;
      bytes += std::exchange(offset, 0);
    }
    return core::Retry([&] {
      return core::kernel().SyncFileRange(writer_->descriptor().number(),
                                          offset, bytes, flags);
    });
  }

  const core::WalWriter writer_;
  const std::string path_;
  // If a signal handler or another thread closes the database during an append,
  // RocksDB writes it again. These count the two as one, so Close drops the
  // copy, with which no recovery mode would open.
  std::atomic<uint64_t> written_bytes_{0};
  std::atomic<uint64_t> size_bytes_{0};  // At the last append that succeeded.
};

}  // namespace

std::unique_ptr<rdb::FSWritableFile> NewWritableWal(
    core::WalWriter writer, const std::string& path,
    const rdb::FileOptions& options) {
  return std::make_unique<WritableWal>(std::move(writer), path, options);
}

}  // namespace prewal
