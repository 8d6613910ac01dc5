// usage: leveldb_example DB [PREWAL_OPTIONS]

#include <iostream>

#include "leveldb/db.h"
#include "prewal/leveldb.h"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  std::unique_ptr<leveldb::Env> env;
  leveldb::Status status = prewal::NewEnv(argc > 2 ? argv[2] : "", &env);

  leveldb::Options options;
  options.create_if_missing = true;
  options.env = env.get();
  leveldb::DB* opened = nullptr;
  if (status.ok()) status = leveldb::DB::Open(options, argv[1], &opened);
  const std::unique_ptr<leveldb::DB> db(opened);

  leveldb::WriteOptions synced;
  synced.sync = true;
  for (int i = 0; i < 100 && status.ok(); ++i) {
    status = db->Put(synced, std::to_string(i), "v");
  }
  if (!status.ok()) {
    std::cerr << status.ToString() << '\n';
    return 1;
  }
  std::cout << prewal::GetLevelDbStats()[0].presized_syncs
            << " of 100 syncs were pre-sized\n";
}
