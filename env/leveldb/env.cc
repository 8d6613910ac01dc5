#include "env/leveldb/env.h"

#include <fcntl.h>

#include <utility>

#include "env/core/crashed/leftover.h"
#include "env/core/live/live_table.h"
#include "env/leveldb/info_logs.h"
#include "env/leveldb/log_files.h"

namespace prewal {
namespace {

using core::Errno;
using leveldb::Status;

class LevelDbEnv final : public leveldb::EnvWrapper {
 public:
  explicit LevelDbEnv(Options options)
      : EnvWrapper(Env::Default()), options_(std::move(options)) {}

  Status NewWritableFile(const std::string& path,
                         leveldb::WritableFile** result) override {
    if (!core::WalNumber(path)) return target()->NewWritableFile(path, result);
    *result = nullptr;
    return LevelDbStatusOf(path,
                           [&] { return OpenLog(path, O_TRUNC, result); });
  }

  // For reuse_logs. After a refusal LevelDB starts a new log.
  Status NewAppendableFile(const std::string& path,
                           leveldb::WritableFile** result) override {
    if (!core::WalNumber(path))
      return target()->NewAppendableFile(path, result);
    *result = nullptr;
    return LevelDbStatusOf(path, [&] {
      if (Errno error = core::TrimLeftover(path)) return error;
      bool is_torn = false;
      if (Errno error = core::EndsInTornRecord(path, &is_torn)) return error;
      // What was appended to a torn record would be dropped with it.
      if (is_torn) return EBADMSG;
      return OpenLog(path, 0, result);
    });
  }

  Status NewSequentialFile(const std::string& path,
                           leveldb::SequentialFile** result) override {
    *result = nullptr;
    Status status = LevelDbStatusOf(path, [&] {
      std::unique_ptr<core::WalReader> reader;
      const Errno error =
          core::WalNumber(path) ? core::WalReader::Open(path, &reader) : 0;
      if (reader) *result = NewSequentialLog(std::move(reader), path);
      return error;
    });
    if (!status.ok() || *result != nullptr) return status;
    return target()->NewSequentialFile(path, result);
  }

  Status GetFileSize(const std::string& path, uint64_t* size) override {
    if (!core::WalNumber(path)) return target()->GetFileSize(path, size);
    *size = 0;
    return LevelDbStatusOf(path, [&] { return core::ShownSize(path, size); });
  }

  Status RenameFile(const std::string& from, const std::string& to) override {
    Status status = LevelDbStatusOf(
        from, [&] { return core::SealIfLive(from, core::Reason::kOtherUse); });
    if (!status.ok()) return status;
    return target()->RenameFile(from, to);
  }

  Status NewLogger(const std::string& path, leveldb::Logger** result) override {
    Status status = target()->NewLogger(path, result);
    if (!status.ok()) return status;
    return LevelDbStatusOf(path, [&] {
      *result = info_logs_.Share(path, std::exchange(*result, nullptr));
      return 0;
    });
  }

 private:
  Errno OpenLog(const std::string& path, int flags,
                leveldb::WritableFile** result) {
    if (Errno error = core::SealIfLive(path, core::Reason::kClosed))
      return error;
    const core::LogSink sink =
        core::ChooseSink(options_, info_logs_.SinkFor(path));
    if (Errno error = core::CutHiddenTears(path, sink)) return error;
    const auto open = [&](const std::string& name, core::ScopedFd* file) {
      return file->Open(name, O_RDWR | O_CREAT | flags, 0644);
    };
    core::WalWriter writer;
    if (Errno error =
            core::WalWriter::Open(path, open, {options_, sink}, &writer)) {
      return error;
    }
    *result = NewWritableLog(std::move(writer), path);
    return 0;
  }

  const Options options_;
  InfoLogs info_logs_;
};

}  // namespace

std::unique_ptr<leveldb::Env> NewLevelDbEnv(const Options& options) {
  return std::make_unique<LevelDbEnv>(options);
}

}  // namespace prewal
