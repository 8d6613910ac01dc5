#ifndef PREWAL_ENV_CORE_FORMAT_LOG_FORMAT_H_
#define PREWAL_ENV_CORE_FORMAT_LOG_FORMAT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "env/core/os/paths.h"
#include "env/core/os/units.h"

// The log format of RocksDB and LevelDB. A log is a series of 32 KiB blocks; a
// record is one or more fragments, none of which crosses a block's end:
//
//   masked CRC32C (4) | length (2) | type (1) | [log number (4)] | payload
//
// Only the recyclable types carry the log number.

namespace prewal::core {

constexpr uint64_t kBlockBytes = 32 * kKiB;
constexpr size_t kLengthOffset = 4;
constexpr size_t kTypeOffset = 6;
constexpr size_t kHeaderBytes = 7;
constexpr size_t kRecyclableHeaderBytes = 11;

// The unit that a disk writes whole or not at all.
constexpr uint64_t kSectorBytes = 512;

// The most that is ever unsynced in a padded file. Recovery tells a torn write
// from corruption by it, so it is part of the format: it can never be raised.
constexpr uint64_t kMaxUnsyncedBytes = 2 * kMiB;

// What a fragment's type says about its place in a record. The first four are
// in the order of their types.
enum class Role {
  kWhole,
  kFirst,
  kMiddle,
  kLast,
  kCompression,  // Names the log's compression.
  kUnsplit,      // Metadata that starts a new block if it does not fit.
  kUnknown,
};

struct FragmentHeader {
  uint8_t type = 0;
  size_t header_bytes = kHeaderBytes;
  size_t total_bytes = 0;  // Header and payload, as claimed.

  Role role() const;
  bool recyclable() const { return header_bytes == kRecyclableHeaderBytes; }
};

inline uint32_t LittleEndian(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value |= uint32_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  }
  return value;
}

// Whether its header calls `bytes` one whole record of a log that is not
// recycled.
inline bool IsOneWholeRecord(std::string_view bytes) {
  return bytes.size() >= kHeaderBytes && bytes[kTypeOffset] == 1 &&
         LittleEndian({&bytes[kLengthOffset], 2}) ==
             bytes.size() - kHeaderBytes;
}

// Decodes the first kHeaderBytes of `bytes`, and checks nothing.
FragmentHeader DecodeHeader(std::string_view bytes);

// A fragment of a record, so `role` is at most kLast. With `log_number`, it is
// recyclable.
std::string EncodeFragment(Role role, std::optional<uint32_t> log_number,
                           std::string_view payload);

// The checksum that a header holds for `fragment`.
uint32_t ChecksumOf(std::string_view fragment);

// Whether `bytes` start with a whole fragment whose checksum is right.
bool StartsWithValidFragment(std::string_view bytes);

// Whether `block` holds a fragment of an unknown type whose checksum is right.
// Follows the headers from the block's start.
bool HasUnknownFragment(std::string_view block);

// The low 32 bits of the log number in a recyclable fragment.
uint32_t DecodeLogNumber(std::string_view fragment);

// The length of `bytes` without the zeros at their end.
size_t LengthWithoutTrailingZeros(std::string_view bytes);

inline bool IsBlank(std::string_view bytes) {
  return LengthWithoutTrailingZeros(bytes) == 0;
}

// The number of a WAL, if the last part of `path` is digits and ".log".
std::optional<uint64_t> WalNumber(std::string_view path);

// The file that whoever opens a database reads first.
constexpr char kCurrentFileName[] = "CURRENT";

inline bool IsCurrentFile(std::string_view path) {
  return NameOf(path) == kCurrentFileName;
}

// Among the names in a database's directory, that of the OPTIONS file in force.
// Empty if there is none.
std::string NewestOptionsFile(const std::vector<std::string>& names);

// The wal_dir that the text of RocksDB's OPTIONS file names, or empty.
std::string WalDirIn(std::string_view options);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_LOG_FORMAT_H_
