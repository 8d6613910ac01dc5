#ifndef PREWAL_ENV_CORE_FORMAT_SKIP_H_
#define PREWAL_ENV_CORE_FORMAT_SKIP_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_SKIP_H_
