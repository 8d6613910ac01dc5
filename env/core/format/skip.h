#ifndef PREWAL_ENV_CORE_FORMAT_SKIP_H_
#define PREWAL_ENV_CORE_FORMAT_SKIP_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "env/core/format/log_format.h"

// A skip leaves a log's padding as zeros for good, and goes on at the block
// boundary E behind it. The engines' readers pass over the zeros. The engine's
// next fragment expects to stand at some offset b in its block, so it is
// stretched over two blocks until it ends where the engine believes it does.
// All later bytes are the engine's own. With p = (7 - b % 7) % 7:
//
//   block at E  First with p bytes of the payload | empty Middles | trailer
//   the next    (b + p) / 7 empty Middles | Last or Middle with the rest
//
// A First of fewer than p bytes that ends its block needs only the block at E.
// A fragment that cannot be split gets a block to itself, filled with zeros,
// and the next one is stretched.
//
// No engine writes an empty Middle, so they tell a skip from a hole. They have
// 7-byte headers in a recyclable log too: longer ones could leave a trailer
// that RocksDB takes for damage.

namespace prewal::core {

struct Stretched {
  std::string bytes;
  size_t replaced_bytes;
};

// `bytes` are the engine's next, and begin between two records at `offset`.
// Returns what to write at a block boundary in place of the first of them, or
// nothing if they do not yet hold the whole fragment that is to be stretched.
// Only a log's metadata, and records of under 6 bytes, which no engine writes,
// can come before that fragment. So can records of an unknown type, of which
// there may be any number.
std::optional<Stretched> Stretch(uint64_t offset, std::string_view bytes);

// A Last fragment with no First. At a block boundary behind a log's padding, it
// makes a tailing reader report corruption.
std::string LoneLastFragment();

// Judges whether the zeros behind a record are a skip, by what follows them.
// The stretched record tells where in its block the record before it ended, so
// zeros that also cover a record do not match.
class SkipMatcher {
 public:
  // The zeros begin at `offset`. Without one, any will match.
  explicit SkipMatcher(std::optional<uint64_t> offset) : offset_(offset) {}

  // Takes each block after the one in which the zeros begin. Returns true for
  // the one that proves a skip, from whose start the log goes on.
  bool AddBlock(std::string_view block);

  // Whether a part of a stretched record has come, and nothing else.
  bool IsCutShort() const {
    return stage_ != Stage::kZeros && stage_ != Stage::kNoSkip;
  }

  // How many records had a block to themselves.
  uint64_t records() const { return records_; }

 private:
  enum class Stage { kZeros, kUnsplit, kFirst, kCutShort, kNoSkip };

  Stage MatchLeadingBlock(std::string_view block);
  Stage MatchFirstBlock(std::string_view block, const FragmentHeader& header);

  Stage stage_ = Stage::kZeros;     // What has come last.
  std::optional<uint64_t> offset_;  // Where the engine's next byte belongs.
  // How many empty Middles the block after kFirst must start with.
  size_t middles_ = 0;
  uint64_t records_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_SKIP_H_
