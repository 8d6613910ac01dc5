/* usage: c_example DB [PREWAL_OPTIONS] */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "prewal/c.h"
#include "rocksdb/c.h"

static void Check(const char* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", error);
  exit(1);
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  char* error = NULL;
  rocksdb_env_t* env = prewal_rocksdb_env_create(argv[2], &error);
  Check(error);

  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_options_set_env(options, env);
  rocksdb_t* db = rocksdb_open(options, argv[1], &error);
  Check(error);

  rocksdb_writeoptions_t* synced = rocksdb_writeoptions_create();
  rocksdb_writeoptions_set_sync(synced, 1);
  for (int i = 0; i < 100; ++i) {
    rocksdb_put(db, synced, (const char*)&i, sizeof i, "v", 1, &error);
    Check(error);
  }

  uint64_t presized_syncs = 0;
  prewal_rocksdb_counter(argv[1], "presized_syncs", &presized_syncs);
  printf("%" PRIu64 " of 100 syncs were pre-sized\n", presized_syncs);

  rocksdb_writeoptions_destroy(synced);
  rocksdb_close(db);
  rocksdb_options_destroy(options);
  rocksdb_env_destroy(env);
  return 0;
}
