#ifndef PREWAL_TESTS_SIMULATION_FILE_MODEL_H_
#define PREWAL_TESTS_SIMULATION_FILE_MODEL_H_

#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace prewal::test {

// What one file may hold after a power cut:
//
//  - a sync makes durable what happened before it began;
//  - each 512-byte sector holds any version that it has had since;
//  - the size is any that the file has had since;
//  - only an append orders data before size, as stock logs rely on. An
//    overwrite and a truncation are not ordered, whichever came first.
//
// The caller numbers the changes with a rising `sequence`.
class FileModel {
 public:
  explicit FileModel(std::string durable = "") : durable_(std::move(durable)) {}

  void Write(uint64_t sequence, uint64_t offset, const std::string& data);
  void Resize(uint64_t sequence, uint64_t size_bytes);
  void SyncBefore(uint64_t sequence);
  bool is_durable() const { return pending_.empty(); }

  std::string Crash(std::mt19937_64* random) const;

 private:
  struct Change {
    uint64_t sequence;
    uint64_t size_before;
    uint64_t size_after;
    bool is_write = false;
    uint64_t offset = 0;
    std::string data{};
  };

  uint64_t SizeBytes() const;

  std::string durable_;
  std::vector<Change> pending_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SIMULATION_FILE_MODEL_H_
