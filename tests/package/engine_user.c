/* Uses RocksDB and knows nothing of prewal. usage: engine_user DB */

#include <stdio.h>

#include "rocksdb/c.h"

int main(int argc, char** argv) {
  if (argc < 2) return 1;
  char* error = NULL;
  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_t* db = rocksdb_open(options, argv[1], &error);
  puts(error != NULL ? error : "opened");
  if (error != NULL) return 1;
  rocksdb_close(db);
  rocksdb_options_destroy(options);
  return 0;
}
