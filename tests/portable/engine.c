/* Uses LevelDB, or RocksDB with -DROCKSDB, and knows nothing of prewal.
 * usage: engine crash|recover DB
 *   crash    makes synced commits, and is killed
 *   recover  finds all of those commits, also with paranoid checks */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef ROCKSDB
#include "rocksdb/c.h"
#define DB(name) rocksdb_##name
#else
#include "leveldb/c.h"
#define DB(name) leveldb_##name
#endif

enum { kCommits = 500, kValueBytes = 300 };

static char* error = NULL;

static void Require(int condition, const char* what) {
  if (condition && error == NULL) return;
  fprintf(stderr, "engine: %s: %s\n", what, error != NULL ? error : "failed");
  exit(1);
}

int main(int argc, char** argv) {
  Require(argc == 3, "usage");
  const int crashes = strcmp(argv[1], "crash") == 0;
  DB(options_t)* options = DB(options_create)();
  DB(options_set_create_if_missing)(options, crashes);
  DB(options_set_paranoid_checks)(options, 1);
#ifdef ROCKSDB
  rocksdb_options_set_wal_recovery_mode(options,
                                        rocksdb_absolute_consistency_recovery);
#endif
  DB(t)* db = DB(open)(options, argv[2], &error);
  Require(db != NULL, "open");
  DB(writeoptions_t)* synced = DB(writeoptions_create)();
  DB(writeoptions_set_sync)(synced, 1);
  DB(readoptions_t)* reading = DB(readoptions_create)();

  for (int i = 0; i < kCommits; ++i) {
    char value[kValueBytes];
    memset(value, 'a' + i % 26, sizeof value);
    const char* key = (const char*)&i;
    if (crashes) {
      DB(put)(db, synced, key, sizeof i, value, sizeof value, &error);
      Require(1, "commit");
    } else {
      size_t bytes = 0;
      char* found = DB(get)(db, reading, key, sizeof i, &bytes, &error);
      Require(bytes == sizeof value && memcmp(found, value, bytes) == 0,
              "read");
      free(found);
    }
  }
  if (crashes) kill(getpid(), SIGKILL);
  DB(close)(db);
  return 0;
}
