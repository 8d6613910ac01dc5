#include "env/rocksdb/wal_intent.h"

#include <memory>
#include <utility>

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
  if (!announced_info_log && options.io_options.property_bag.count(kTag) == 0) {
    return std::nullopt;
  }
  InfoLogLoan loan(announced_info_log.value_or(std::weak_ptr<rdb::Logger>()));
  core::LogSink sink = core::ChooseSink(
      prewal_options, announced_info_log ? loan.Sink() : nullptr);
  return WalLog{std::move(loan), std::move(sink)};
}

ScopedAnnouncement::~ScopedAnnouncement() { announced_info_log.reset(); }

}  // namespace prewal
