#ifndef PREWAL_ENV_CORE_WINDOW_H_
#define PREWAL_ENV_CORE_WINDOW_H_

#include <cstdint>

#include "env/core/policy.h"

namespace prewal::core {

// How far ahead of a writer its file is prepared. Pure arithmetic.
class Window {
 public:
  explicit Window(const Advice& advice);

  // The size for a file that must take data up to `end`: whole blocks, the
  // last of them to stay blank.
  uint64_t SizeFor(uint64_t end) const;

  // `size_bytes` if a file of that size can hold zeros up to `zeros_end`, else
  // the size to grow to.
  uint64_t SizeToHold(uint64_t end, uint64_t zeros_end,
                      uint64_t size_bytes) const;

  // Where the zeros should reach, when they reach `zeros_end` now and the
  // data reaches `end`. Returns `zeros_end` if that is enough.
  uint64_t NextZerosEnd(uint64_t end, uint64_t zeros_end) const;

 private:
  uint64_t step_bytes_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_WINDOW_H_
