#include <stdexcept>

#include "prewal/rocksdb.h"
#include "rocksdb/db.h"
#include "rocksdb/utilities/checkpoint.h"
#include "rocksdb/version.h"
#include "tests/power_cut/engine.h"

namespace prewal::test {
namespace {

namespace rdb = ROCKSDB_NAMESPACE;

rdb::WALRecoveryMode RecoveryModeOf(Strictness strictness) {
  switch (strictness) {
    case Strictness::kTolerateTail:
      return rdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
    case Strictness::kAbsolute:
      return rdb::WALRecoveryMode::kAbsoluteConsistency;
    case Strictness::kPointInTime:
      return rdb::WALRecoveryMode::kPointInTimeRecovery;
    case Strictness::kSkipAny:
      return rdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
    default:
      throw std::invalid_argument("not a recovery mode of RocksDB");
  }
}

// Without the threads and the work that have nothing to do with a WAL.
rdb::Options FrugalOptions(bool tracks_wals) {
  rdb::Options options;
  options.track_and_verify_wals_in_manifest = tracks_wals;
#if ROCKSDB_MAJOR >= 10
  options.track_and_verify_wals = tracks_wals;
#endif
  options.compression = rdb::kNoCompression;
  options.disable_auto_compactions = true;
  options.enable_write_thread_adaptive_yield = false;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.table_cache_numshardbits = 0;
  return options;
}

struct RocksDb : Database {
  rdb::Status Start(rdb::Options options, const std::string& directory,
                    bool has_plugin, const char* prewal_options) {
    rdb::Status status;
    if (has_plugin) {
      Options parsed;
      status = ParseOptions(prewal_options, &parsed);
      if (status.ok()) status = NewEnv(parsed, &env);
      if (!status.ok()) return status;
      options.env = env.get();
    }
#if ROCKSDB_MAJOR >= 10
    std::unique_ptr<rdb::DB> opened;
#else
    rdb::DB* opened = nullptr;
#endif
    // A read-only opening replays the WALs like any other, and flushes nothing.
    status = options.create_if_missing
                 ? rdb::DB::Open(options, directory, &opened)
                 : rdb::DB::OpenForReadOnly(options, directory, &opened);
#if ROCKSDB_MAJOR >= 10
    db = std::move(opened);
#else
    db.reset(opened);
#endif
    return status;
  }

  rdb::Status PutOnce(const std::string& key, std::string_view value,
                      bool sync) const {
    rdb::WriteOptions how;
    how.sync = sync && !syncs_apart;
    const rdb::Status status = db->Put(how, key, value);
    return status.ok() && sync && syncs_apart ? db->SyncWAL() : status;
  }

  std::string Put(const std::string& key, std::string_view value,
                  bool sync) override {
    rdb::Status status = PutOnce(key, value, sync);
    // A disk that has failed once may work again.
    if (!status.ok() && resumes && db->Resume().ok()) {
      status = PutOnce(key, value, sync);
    }
    return status.ok() ? "" : status.ToString();
  }

  void SwitchWal() override {
    rdb::FlushOptions how;
    how.wait = false;
    how.allow_write_stall = true;
    db->Flush(how).PermitUncheckedError();
  }

  bool Checkpoint(const std::string& directory) override {
    rdb::Checkpoint* created = nullptr;
    if (!rdb::Checkpoint::Create(db.get(), &created).ok()) return false;
    return std::unique_ptr<rdb::Checkpoint>(created)
        ->CreateCheckpoint(directory, /*log_size_for_flush=*/UINT64_MAX)
        .ok();
  }

  bool syncs_apart = false;
  bool resumes = false;
  std::unique_ptr<rdb::Env> env;
  std::unique_ptr<rdb::DB> db;
};

}  // namespace

std::unique_ptr<Database> Database::Open(const std::string& directory,
                                         const Workload& workload,
                                         bool has_plugin) {
  rdb::Options options = FrugalOptions(workload.tracks_wals);
  options.create_if_missing = true;
  options.write_buffer_size = workload.write_buffer_bytes;
  options.allow_fallocate = workload.allow_fallocate;
  auto rocks = std::make_unique<RocksDb>();
  rocks->syncs_apart = workload.syncs_apart;
  rocks->resumes = workload.accident == Accident::kFailingDisk;
  const rdb::Status status =
      rocks->Start(options, directory, has_plugin, workload.prewal_options);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return rocks;
}

std::string ReadDatabase(const std::string& directory, Strictness strictness,
                         bool tracks_wals, bool has_plugin,
                         const EntryVisitor& visit) {
  rdb::Options options = FrugalOptions(tracks_wals);
  options.wal_recovery_mode = RecoveryModeOf(strictness);
  RocksDb rocks;
  const rdb::Status status = rocks.Start(options, directory, has_plugin, "");
  if (!status.ok()) return status.ToString();
  rdb::ReadOptions how;
  how.fill_cache = false;
  return VisitEntries(
      std::unique_ptr<rdb::Iterator>(rocks.db->NewIterator(how)), visit);
}

}  // namespace prewal::test
