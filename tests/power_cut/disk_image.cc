#include "tests/power_cut/disk_image.h"

#include <sys/mman.h>

#include <iterator>
#include <new>
#include <random>

#include "env/core/format/log_format.h"

namespace prewal::test {

DiskImage::DiskImage(uint64_t size_bytes)
    : size_bytes_(size_bytes),
      bytes_(static_cast<char*>(
          mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  if (bytes_ == MAP_FAILED) throw std::bad_alloc();
}

DiskImage::~DiskImage() { munmap(bytes_, size_bytes_); }

void DiskImage::Store(uint64_t offset, std::string_view data) {
  // Zeros over a hole take no memory.
  if (bytes().substr(offset, data.size()) != data) {
    data.copy(bytes_ + offset, data.size());
  }
}

void DiskImage::Write(uint64_t offset, std::string_view data) {
  unflushed_.push_back({offset,
                        std::string(bytes().substr(offset, data.size())),
                        std::string(data)});
  Store(offset, data);
}

void DiskImage::LoseCache(uint64_t seed) {
  constexpr uint64_t kKeptPercents[] = {0, 20, 50, 50, 80, 80, 98, 100};
  std::mt19937_64 random(seed);
  const uint64_t kept_percent =
      kKeptPercents[random() % std::size(kKeptPercents)];
  const bool tears_writes = random() % 4 != 0;

  for (auto write = unflushed_.rbegin(); write != unflushed_.rend(); ++write) {
    Store(write->offset, write->before);
  }
  for (const CachedWrite& write : unflushed_) {
    const std::string_view data = write.after;
    const size_t step_bytes = tears_writes ? core::kSectorBytes : data.size();
    for (size_t at = 0; at < data.size(); at += step_bytes) {
      if (random() % 100 < kept_percent) {
        Store(write.offset + at, data.substr(at, step_bytes));
      }
    }
  }
  unflushed_.clear();
}

}  // namespace prewal::test
