#ifndef PREWAL_TESTS_POWER_CUT_ENGINE_H_
#define PREWAL_TESTS_POWER_CUT_ENGINE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "tests/power_cut/recovery.h"
#include "tests/power_cut/workload.h"

// What a program needs of the one engine that it is linked with. `has_plugin`
// asks for prewal's Env, which a program under the preload does not.

namespace prewal::test {

class Database {
 public:
  // Throws if it fails.
  static std::unique_ptr<Database> Open(const std::string& directory,
                                        const Workload& workload,
                                        bool has_plugin);
  virtual ~Database() = default;

  // Returns an error, or nothing. Thread-safe.
  virtual std::string Put(const std::string& key, std::string_view value,
                          bool sync) = 0;

  // Has the engine start a new WAL, if it can. Thread-safe.
  virtual void SwitchWal() = 0;

  // Copies the database with its live WAL, if the engine can. Thread-safe.
  virtual bool Checkpoint(const std::string& /*directory*/) { return false; }
};

using EntryVisitor = std::function<void(std::string_view, std::string_view)>;

// Recovers a database, which may change it, and visits each key and its value.
// Returns an error, or nothing.
std::string ReadDatabase(const std::string& directory, Strictness strictness,
                         bool tracks_wals, bool has_plugin,
                         const EntryVisitor& visit);

// For either engine's iterator.
template <typename Iterator>
std::string VisitEntries(std::unique_ptr<Iterator> entry,
                         const EntryVisitor& visit) {
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    visit({entry->key().data(), entry->key().size()},
          {entry->value().data(), entry->value().size()});
  }
  return entry->status().ok() ? "" : entry->status().ToString();
}

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_ENGINE_H_
