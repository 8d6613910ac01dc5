#include "leveldb/db.h"
#include "prewal/leveldb.h"
#include "tests/power_cut/engine.h"

namespace prewal::test {
namespace {

struct LevelDb {
  leveldb::Status Open(leveldb::Options options, const std::string& directory,
                       bool has_plugin, const std::string& plugin_options) {
    leveldb::Status status;
    if (has_plugin) status = NewEnv(plugin_options, &env);
    if (env) options.env = env.get();
    leveldb::DB* opened = nullptr;
    if (status.ok()) status = leveldb::DB::Open(options, directory, &opened);
    db.reset(opened);
    return status;
  }

  std::unique_ptr<leveldb::Env> env;
  std::unique_ptr<leveldb::DB> db;
};

PutKey OpenLevelDbForWriting(const std::string& directory,
                             const Workload& workload, bool has_plugin) {
  // A sync does not cover the log before this one, in stock LevelDB either. So
  // a run either switches logs or leaves writes unsynced.
  const bool switches = workload.allow_fallocate;
  leveldb::Options options;
  options.create_if_missing = true;
  options.write_buffer_size = switches ? workload.write_buffer_bytes : 1 << 30;
  const auto level = std::make_shared<LevelDb>();
  const leveldb::Status status =
      level->Open(options, directory, has_plugin, workload.plugin_options);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return [level, switches](int64_t key, const Workload::Write& write) {
    leveldb::WriteOptions how;
    how.sync = write.sync || switches;
    const leveldb::Status result =
        level->db->Put(how, Key(key), Value(key, write.value_bytes));
    return result.ok() ? "" : result.ToString();
  };
}

Recovery RecoverCopy(const std::string& directory, Opening opening) {
  const ScratchDir copy(ScratchDir::Medium::kMemoryIfPossible);
  SnapshotDirectory(directory, copy.path());
  leveldb::Options options;
  options.paranoid_checks = opening.is_strict;
  LevelDb level;
  const leveldb::Status status =
      level.Open(options, copy.path(), opening.has_plugin, "");
  if (!status.ok()) return {status.ToString(), 0, ""};
  const std::unique_ptr<leveldb::Iterator> entry(level.db->NewIterator({}));
  return ReadKeys(entry.get());
}

}  // namespace

Engine LevelDbEngine() { return {OpenLevelDbForWriting, RecoverCopy}; }

}  // namespace prewal::test
