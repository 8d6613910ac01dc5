#include "env/leveldb/info_logs.h"

#include <utility>

#include "env/core/os/io.h"
#include "env/core/os/paths.h"
#include "env/core/os/process.h"

namespace prewal {
namespace {

struct SharedLogger final : leveldb::Logger {
  void Logv(const char* format, std::va_list arguments) override {
    target->Logv(format, arguments);
  }

  std::shared_ptr<leveldb::Logger> target;
};

// The shared LevelDB does not export leveldb::Log.
void Print(leveldb::Logger* logger, const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  logger->Logv(format, arguments);
  va_end(arguments);
}

}  // namespace

leveldb::Logger* InfoLogs::Share(const std::string& path,
                                 leveldb::Logger* logger) {
  std::unique_ptr<leveldb::Logger> owned(logger);
  auto shared = std::make_unique<SharedLogger>();
  shared->target = std::move(owned);
  const core::MutexLock lock(&core::table_mutex);
  for (auto entry = loggers_.begin(); entry != loggers_.end();) {
    entry = entry->second.expired() ? loggers_.erase(entry) : std::next(entry);
  }
  // A second open of a running database fails later, at its LOCK.
  loggers_.emplace(core::ParentOf(path), shared->target);
  return shared.release();
}

core::LogSink InfoLogs::SinkFor(const std::string& path) {
  const core::MutexLock lock(&core::table_mutex);
  const auto found = loggers_.find(core::ParentOf(path));
  if (found == loggers_.end()) return nullptr;
  return
      [weak_logger = found->second](core::Severity, const std::string& line) {
        if (const auto logger = weak_logger.lock()) {
          Print(logger.get(), "%s", line.c_str());
        }
      };
}

}  // namespace prewal
