#include "env/leveldb/log_files.h"

#include <utility>

namespace prewal {
namespace {

using leveldb::Slice;
using leveldb::Status;

// LevelDB appends a fragment's header and payload apart, and then flushes.
class WritableLog final : public leveldb::WritableFile {
 public:
  WritableLog(core::WalWriter writer, std::string path)
      : writer_(std::move(writer)), path_(std::move(path)) {}

  // LevelDB 1.23 never closes a log.
  ~WritableLog() override { Close(); }

  Status Append(const Slice& data) override {
    return LevelDbStatusOf(path_, [&] {
      buffer_.append(data.data(), data.size());
      return buffer_.size() >= kMaxBufferBytes ? WriteBuffer() : 0;
    });
  }

  Status Flush() override {
    return LevelDbStatusOf(path_, [&] { return WriteBuffer(); });
  }

  Status Sync() override {
    return LevelDbStatusOf(path_, [&] {
      const core::Errno error = WriteBuffer();
      return error != 0 ? error : writer_->Sync(core::SyncKind::kData);
    });
  }

  Status Close() override {
    return LevelDbStatusOf(path_, [&] {
      const core::Errno write_error = WriteBuffer();
      const core::Errno close_error = writer_->Close();
      return write_error != 0 ? write_error : close_error;
    });
  }

 private:
  static constexpr size_t kMaxBufferBytes = 64 * core::kKiB;

  core::Errno WriteBuffer() {
    std::string_view rest = buffer_;
    const core::Errno error = writer_->Append(&rest);
    buffer_.clear();
    return error;
  }

  const core::WalWriter writer_;
  const std::string path_;
  std::string buffer_;
};

class SequentialLog final : public leveldb::SequentialFile {
 public:
  SequentialLog(std::unique_ptr<core::WalReader> reader, std::string path)
      : reader_(std::move(reader)), path_(std::move(path)) {}

  Status Read(size_t bytes, Slice* result, char* scratch) override {
    size_t read_bytes = 0;
    Status status = LevelDbStatusOf(
        path_, [&] { return reader_->Read(bytes, scratch, &read_bytes); });
    *result = Slice(scratch, read_bytes);
    return status;
  }

  Status Skip(uint64_t bytes) override {
    reader_->Skip(bytes);
    return Status::OK();
  }

 private:
  const std::unique_ptr<core::WalReader> reader_;
  const std::string path_;
};

}  // namespace

leveldb::WritableFile* NewWritableLog(core::WalWriter writer,
                                      const std::string& path) {
  return new WritableLog(std::move(writer), path);
}

leveldb::SequentialFile* NewSequentialLog(
    std::unique_ptr<core::WalReader> reader, const std::string& path) {
  return new SequentialLog(std::move(reader), path);
}

}  // namespace prewal
