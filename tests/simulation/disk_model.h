#ifndef PREWAL_TESTS_SIMULATION_DISK_MODEL_H_
#define PREWAL_TESTS_SIMULATION_DISK_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "tests/simulation/file_model.h"

namespace prewal::test {

// File contents by name.
using Files = std::map<std::string, std::string>;

// One thing that happened in a directory.
struct DiskEvent {
  enum Kind {
    kOpen,  // Creates the file if `name` is free or empty.
    kLink,
    kRename,
    kExchange,
    kUnlink,
    kWrite,
    kResize,
    kSyncBegin,
    kDataSyncEnd,
    kFullSyncEnd,
    kSyncFailure,
  };

  static constexpr uint64_t kDirectory = 0;

  Kind kind;
  uint64_t file = kDirectory;  // Each kOpen brings a new number.
  // kWrite: where. kResize: the size. Syncs: a number that pairs the two.
  // kRename: 1 on a file system with a journal.
  uint64_t value = 0;
  std::string data{};
  std::string name{};
  std::string new_name{};  // Of kRename and kExchange.
};

// What a directory may hold after a power cut, on the worst of the file
// systems, which is ext4 without a journal. FileModel has the contents.
//
//  - Each name, independently, leads to any file that it has had since the
//    directory's last sync. So any other sync may commit a change, or not.
//  - A file's own sync commits the name that it was created under, as stock
//    logs rely on. Its fsync also commits a new name, but not an exchange.
//    It commits a rename over another file only where there is a journal.
//  - A file may be lost, whatever name leads to it, until an fsync has followed
//    its first link, and once its last name has been removed.
//  - So may a copy whose sync has failed, since no later one repeats the
//    writes. What that does to a WAL is left to the tests on real disks.
//    A spare has nothing to lose.
class DiskModel {
 public:
  explicit DiskModel(const Files& durable = {});

  void Apply(const DiskEvent& event);

  Files Crash(std::mt19937_64* random) const;

  // Whether a crash can undo a change of the name of a WAL.
  bool HasUnsyncedNames() const;

  bool has_failed_wal_sync() const { return has_failed_wal_sync_; }

 private:
  struct File {
    FileModel content;
    int links = 0;
    uint64_t linked_sequence = 0;
    bool has_durable_link = true;
    bool was_wal = false;
    bool has_data = false;  // Other than zeros.
    bool is_spoiled = false;
  };
  using FilePointer = std::shared_ptr<File>;

  // The least sync that commits a change of a name.
  enum class Commit { kDataSync, kFullSync, kDirectorySync };

  struct Entry {
    FilePointer file;  // Null if the name is free.
    uint64_t sequence = 0;
    Commit commit = Commit::kDirectorySync;
  };

  FilePointer FileNamed(const std::string& name) const;
  void SetName(const std::string& name, const FilePointer& file, Commit commit);
  void EndSync(const DiskEvent& event);

  std::map<uint64_t, FilePointer> files_;
  // The first entry of each name is durable, and the last is current.
  std::map<std::string, std::vector<Entry>> names_;
  std::map<uint64_t, uint64_t> sequence_at_sync_begin_;
  uint64_t sequence_ = 0;
  bool has_failed_wal_sync_ = false;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_DISK_MODEL_H_
