#include <stdexcept>

#include "leveldb/db.h"
#include "prewal/leveldb.h"
#include "tests/power_cut/engine.h"

namespace prewal::test {
namespace {

struct LevelDb : Database {
  leveldb::Status Start(leveldb::Options options, const std::string& directory,
                        bool has_plugin, const std::string& prewal_options) {
    leveldb::Status status;
    if (has_plugin) status = NewEnv(prewal_options, &env);
    if (env) options.env = env.get();
    options.compression = leveldb::kNoCompression;
    leveldb::DB* opened = nullptr;
    if (status.ok()) status = leveldb::DB::Open(options, directory, &opened);
    db.reset(opened);
    return status;
  }

  std::string Put(const std::string& key, std::string_view value,
                  bool sync) override {
    leveldb::WriteOptions how;
    how.sync = sync;
    const leveldb::Status status =
        db->Put(how, key, {value.data(), value.size()});
    return status.ok() ? "" : status.ToString();
  }

  void SwitchWal() override {
    const leveldb::Slice behind_all_keys = "~";
    db->CompactRange(&behind_all_keys, &behind_all_keys);
  }

  std::unique_ptr<leveldb::Env> env;
  std::unique_ptr<leveldb::DB> db;
};

}  // namespace

std::unique_ptr<Database> Database::Open(const std::string& directory,
                                         const Workload& workload,
                                         bool has_plugin) {
  leveldb::Options options;
  options.create_if_missing = true;
  options.write_buffer_size = workload.write_buffer_bytes;
  auto level = std::make_unique<LevelDb>();
  const leveldb::Status status =
      level->Start(options, directory, has_plugin, workload.prewal_options);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return level;
}

std::string ReadDatabase(const std::string& directory, Strictness strictness,
                         bool /*tracks_wals*/, bool has_plugin,
                         const EntryVisitor& visit) {
  leveldb::Options options;
  options.paranoid_checks = strictness == Strictness::kParanoid;
  LevelDb level;
  const leveldb::Status status =
      level.Start(options, directory, has_plugin, "");
  if (!status.ok()) return status.ToString();
  return VisitEntries(
      std::unique_ptr<leveldb::Iterator>(level.db->NewIterator({})), visit);
}

}  // namespace prewal::test
