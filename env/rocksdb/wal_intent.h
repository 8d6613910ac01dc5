#ifndef PREWAL_ENV_ROCKSDB_WAL_INTENT_H_
#define PREWAL_ENV_ROCKSDB_WAL_INTENT_H_

#include <optional>

#include "env/core/report/log_sink.h"
#include "env/rocksdb/status.h"
#include "rocksdb/file_system.h"
#include "rocksdb/options.h"

// Tells a real WAL from a checkpoint's, backup's or restore's copy, which has
// the same name. RocksDB calls OptimizeForLogWrite only for a real one, on the
// thread that then opens it. That is also our only sight of its info log.

namespace prewal {

void AnnounceWal(const rdb::DBOptions& db_options, rdb::FileOptions* options);

// A real WAL's way to its database's info log.
struct WalLog {
  core::LogSink sink;  // May be empty.
  bool runs_host_code = false;
};

// Empty unless the file about to be opened with `options` was announced.
std::optional<WalLog> AnnouncedWal(const rdb::FileOptions& options,
                                   const Options& prewal_options);

// Whether this thread has announced a WAL that takes over at once, and not one
// that is created ahead of its time.
bool AnnouncedWalTakesOver();

// Ends this thread's announcement when it goes out of scope.
struct ScopedAnnouncement {
  ScopedAnnouncement() = default;
  ScopedAnnouncement(const ScopedAnnouncement&) = delete;
  ~ScopedAnnouncement();
};

}  // namespace prewal

#endif  // PREWAL_ENV_ROCKSDB_WAL_INTENT_H_
