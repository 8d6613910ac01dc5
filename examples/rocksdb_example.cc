// usage: rocksdb_example DB [PREWAL_OPTIONS]

#include <iostream>

#include "prewal/rocksdb.h"
#include "rocksdb/db.h"
#include "rocksdb/version.h"

namespace {

void Check(const rocksdb::Status& status) {
  if (status.ok()) return;
  std::cerr << status.ToString() << '\n';
  std::exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  prewal::Options prewal_options;
  if (argc > 2) Check(prewal::ParseOptions(argv[2], &prewal_options));
  std::unique_ptr<rocksdb::Env> env;
  Check(prewal::NewEnv(prewal_options, &env));

  rocksdb::Options options;
  options.create_if_missing = true;
  options.env = env.get();
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> db;
  Check(rocksdb::DB::Open(options, argv[1], &db));
#else
  rocksdb::DB* opened = nullptr;
  Check(rocksdb::DB::Open(options, argv[1], &opened));
  const std::unique_ptr<rocksdb::DB> db(opened);
#endif

  rocksdb::WriteOptions synced;
  synced.sync = true;
  for (int i = 0; i < 100; ++i) Check(db->Put(synced, std::to_string(i), "v"));

  prewal::DirectoryStats stats;
  Check(prewal::GetStats(argv[1], &stats));
  std::cout << stats.presized_syncs << " of 100 syncs were pre-sized\n";
}
