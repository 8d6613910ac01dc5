#include "env/rocksdb/wal_intent.h"

#include <memory>

#include "rocksdb/env.h"
#include "rocksdb/version.h"

namespace prewal {
namespace {

// The tag survives a layer above that changes threads, and the thread's note
// survives an EnvWrapper above, which drops the tag.
constexpr char kTag[] = "prewal.wal";
thread_local std::optional<std::weak_ptr<rdb::Logger>> announced_info_log;

thread_local bool announced_ahead_of_time = false;

}  // namespace

void AnnounceWal(const rdb::DBOptions& db_options, rdb::FileOptions* options) {
  options->io_options.property_bag[kTag] = "";
  announced_info_log = db_options.info_log;
#if ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR >= 1103
  announced_ahead_of_time = db_options.async_wal_precreate;
#endif
}

bool AnnouncedWalTakesOver() {
  return announced_info_log && !announced_ahead_of_time;
}

std::optional<WalLog> AnnouncedWal(const rdb::FileOptions& options,
                                   const Options& prewal_options) {
  if (!announced_info_log) {
    if (options.io_options.property_bag.count(kTag) == 0) return std::nullopt;
    return WalLog{core::ChooseSink(prewal_options, nullptr)};
  }
  const auto info_log = [weak_log = *announced_info_log](
                            core::Severity severity, const std::string& line) {
    const std::shared_ptr<rdb::Logger> log = weak_log.lock();
    if (!log) return;
    rdb::Log(severity == core::Severity::kWarning ? rdb::WARN_LEVEL
                                                  : rdb::INFO_LEVEL,
             log, "%s", line.c_str());
    log->Flush();
  };
  // RocksDB's own loggers write a file, and know its size.
  const std::shared_ptr<rdb::Logger> log = announced_info_log->lock();
  const bool is_hosts =
      log && log->GetLogFileSize() == log->Logger::GetLogFileSize();
  return WalLog{core::ChooseSink(prewal_options, info_log),
                is_hosts && prewal_options.log_file.empty()};
}

ScopedAnnouncement::~ScopedAnnouncement() { announced_info_log.reset(); }

}  // namespace prewal
