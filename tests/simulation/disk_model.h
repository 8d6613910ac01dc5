#ifndef PREWAL_TESTS_SIMULATION_DISK_MODEL_H_
#define PREWAL_TESTS_SIMULATION_DISK_MODEL_H_

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace prewal::test {

// File contents by name.
using Files = std::map<std::string, std::string>;

// One thing that happened to a file.
struct DiskEvent {
  enum Kind { kWrite, kResize, kSyncBegin, kSyncEnd };

  Kind kind;
  std::string file;
  // kWrite: where. kResize: the size. Syncs: a number that pairs the two. A
  // sync that fails has no kSyncEnd.
  uint64_t value = 0;
  std::string data;
};

// What a disk may hold after a power cut. For each file, independently:
//
//  - a sync makes durable what happened before it began;
//  - each 512-byte sector holds any version that it has had since;
//  - the size is any that the file has had since;
//  - only an append orders data before size, as stock logs rely on. An
//    overwrite and a truncation are not ordered, whichever came first.
class DiskModel {
 public:
  explicit DiskModel(const Files& durable = {});

  void Apply(const DiskEvent& event);

  Files Crash(std::mt19937_64* random) const;

 private:
  struct Change {
    DiskEvent event;
    uint64_t sequence;
    uint64_t size_before;
    uint64_t size_after;
  };

  struct File {
    std::string durable;
    std::vector<Change> pending;
  };

  static std::string CrashFile(const File& file, std::mt19937_64* random);

  std::map<std::string, File> files_;
  std::map<uint64_t, uint64_t> sequence_at_sync_begin_;
  uint64_t sequence_ = 0;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_DISK_MODEL_H_
