#ifndef PREWAL_TOOLS_COMMON_WAL_DIGITS_H_
#define PREWAL_TOOLS_COMMON_WAL_DIGITS_H_

#include <string_view>

#include "env/core/format/log_format.h"

// Tells a WAL from another program's numbered log by its name. The engines
// write six digits until they need more, whereas a date has eight.

namespace prewal::tools {

// Whether an engine can have given a file this name.
inline bool IsPossibleWalName(std::string_view name) {
  return core::WalNumber(name) && name.find('.') >= 6;
}

// Whether the name is also too short for a date.
inline bool IsLikelyWalName(std::string_view name) {
  return IsPossibleWalName(name) && name.find('.') < 8;
}

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_WAL_DIGITS_H_
