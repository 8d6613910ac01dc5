#ifndef PREWAL_TESTS_SCAN_EVERY_OFFSET_H_
#define PREWAL_TESTS_SCAN_EVERY_OFFSET_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "env/core/format/skip.h"
#include "tests/support/files.h"

// Has an engine end a record at every offset in a block, and puts a skip at
// each.

namespace prewal::test {

using Entries = std::vector<std::pair<std::string, std::string>>;

// Of either engine's database.
template <typename Database>
Entries EntriesOf(Database* db) {
  Entries entries;
  using Iterator = std::remove_pointer_t<decltype(db->NewIterator({}))>;
  const std::unique_ptr<Iterator> entry(db->NewIterator({}));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    entries.emplace_back(entry->key().ToString(), entry->value().ToString());
  }
  return entries;
}

// Puts records into `db`, whose WAL is at `path`, until one has ended at each
// offset in a block where one can: a Last fragment takes at least 8 bytes.
// Returns one such end for each offset, in rising order. A record follows each.
// Returns none if it fails.
template <typename Database>
std::vector<uint64_t> EndRecordsEverywhere(Database* db,
                                           const std::string& path) {
  using core::kBlockBytes;
  constexpr size_t kMaxValueBytes = 100;  // Its length takes one byte.
  constexpr int kMaxRecords = 300000;
  std::vector<bool> is_wanted(kBlockBytes, true);
  std::fill_n(is_wanted.begin() + 1, core::kHeaderBytes, false);
  std::vector<uint64_t> ends;
  std::minstd_rand random(1);
  uint64_t end = FileSize(path);
  uint64_t overhead_bytes = 0;
  for (int key = 0; ends.size() < kBlockBytes - core::kHeaderBytes; ++key) {
    if (is_wanted[end % kBlockBytes]) ends.push_back(end);
    is_wanted[end % kBlockBytes] = false;
    // This aims well unless the record can be compressed.
    const auto next_end = [&](size_t value_bytes) {
      const uint64_t position =
          end % kBlockBytes + overhead_bytes + value_bytes;
      const bool is_split = position > kBlockBytes;
      return (position + (is_split ? core::kHeaderBytes : 0)) % kBlockBytes;
    };
    std::string value(random() % 8, 'v');
    while (value.size() < kMaxValueBytes &&
           !is_wanted[next_end(value.size())]) {
      value += static_cast<char>(random());
    }
    if (key > kMaxRecords ||
        !db->Put({}, std::to_string(10000000 + key), value).ok())
      return {};
    const uint64_t start = std::exchange(end, FileSize(path));
    if (start / kBlockBytes == end / kBlockBytes && start % kBlockBytes != 0) {
      overhead_bytes = end - start - value.size();
    }
  }
  return ends;
}

// `log` with the shortest possible skip at each of `offsets`, but for those
// that the skip before has passed.
inline std::string WithSkips(std::string_view log,
                             const std::vector<uint64_t>& offsets) {
  std::string file;
  file.reserve(log.size() + offsets.size() * 3 * core::kBlockBytes);
  uint64_t done_bytes = 0;
  for (const uint64_t offset : offsets) {
    if (offset < done_bytes) continue;
    file += log.substr(done_bytes, offset - done_bytes);
    file.resize(core::RoundUp(file.size(), core::kBlockBytes));
    const auto stretched = core::Stretch(offset, log.substr(offset));
    if (!stretched) return "";
    file += stretched->bytes;
    done_bytes = offset + stretched->replaced_bytes;
  }
  return file += log.substr(done_bytes);
}

// Replaces the WAL at `path` again and again, until it has had a skip at each
// of `offsets`, and calls `check` each time.
inline void ForEachShareOfSkips(const std::string& path,
                                const std::vector<uint64_t>& offsets,
                                const std::function<void()>& check) {
  constexpr size_t kShares = 32;  // Each makes a file of about 100 MB.
  const std::string log = ReadFile(path);
  for (size_t first = 0; first < kShares; ++first) {
    std::vector<uint64_t> share;
    for (size_t i = first; i < offsets.size(); i += kShares) {
      share.push_back(offsets[i]);
    }
    WriteFile(path, WithSkips(log, share));
    check();
  }
}

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SCAN_EVERY_OFFSET_H_
