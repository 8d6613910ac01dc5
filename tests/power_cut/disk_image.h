#ifndef PREWAL_TESTS_POWER_CUT_DISK_IMAGE_H_
#define PREWAL_TESTS_POWER_CUT_DISK_IMAGE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace prewal::test {

// A sparse disk in memory, with a volatile write cache.
class DiskImage {
 public:
  explicit DiskImage(uint64_t size_bytes);
  DiskImage(const DiskImage&) = delete;
  ~DiskImage();

  std::string_view bytes() const { return {bytes_, size_bytes_}; }

  // Requires a range within the disk.
  void Write(uint64_t offset, std::string_view data);
  void Flush() { unflushed_.clear(); }

  // Keeps or drops each write since the last flush, or each sector of one.
  void LoseCache(uint64_t seed);

 private:
  struct CachedWrite {
    uint64_t offset;
    std::string before;
    std::string after;
  };

  void Store(uint64_t offset, std::string_view data);

  const uint64_t size_bytes_;
  char* const bytes_;
  std::vector<CachedWrite> unflushed_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_DISK_IMAGE_H_
