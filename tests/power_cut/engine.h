#ifndef PREWAL_TESTS_POWER_CUT_ENGINE_H_
#define PREWAL_TESTS_POWER_CUT_ENGINE_H_

#include <cstdint>
#include <functional>
#include <string>

#include "tests/power_cut/workload.h"
#include "tests/support/test_db.h"

namespace prewal::test {

// How a crashed database is opened.
struct Opening {
  bool has_plugin = false;
  // Whether it refuses damage that the engine's default would cut off.
  bool is_strict = false;
};

// What it found.
struct Recovery {
  std::string refusal;      // Empty if it opened.
  int64_t prefix_keys = 0;  // All keys below this are there, with their values.
  std::string stray_key;    // The first key after the prefix, if there is one.
};

// Returns an error, or nothing. The database is open for as long as it lives.
using PutKey = std::function<std::string(int64_t key, const Workload::Write&)>;

struct Engine {
  PutKey (*open)(const std::string& directory, const Workload& workload,
                 bool has_plugin);
  // Changes nothing.
  Recovery (*recover)(const std::string& directory, Opening opening);
};

Engine RocksDbEngine();
Engine LevelDbEngine();

// "rocksdb" or "leveldb".
inline Engine EngineNamed([[maybe_unused]] const std::string& name) {
#ifdef PREWAL_WITH_LEVELDB
  if (name == "leveldb") return LevelDbEngine();
#endif
  return RocksDbEngine();
}

// For either engine's iterator.
template <typename Iterator>
Recovery ReadKeys(Iterator* entry) {
  Recovery recovery;
  int64_t& count = recovery.prefix_keys;
  for (entry->SeekToFirst();
       entry->Valid() && entry->key() == Key(count) &&
       entry->value() == Value(count, entry->value().size());
       entry->Next()) {
    ++count;
  }
  if (entry->Valid()) recovery.stray_key = entry->key().ToString();
  if (!entry->status().ok()) recovery.refusal = entry->status().ToString();
  return recovery;
}

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_ENGINE_H_
