#ifndef PREWAL_ENV_CORE_POLICY_TEXT_H_
#define PREWAL_ENV_CORE_POLICY_TEXT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace prewal::core {

// `text` without the white space around it.
std::string_view Trimmed(std::string_view text);

// The same in ASCII lower case.
std::string Normalized(std::string_view text);

// Reads a size as people type it: "4096", "64M", "64 MB", "64mib", "1.5G".
// Every unit is a power of 1024. Empty if malformed, negative or over 2^63.
std::optional<uint64_t> ParseSize(std::string_view text);

// The shortest exact form, such as "64M" or "1000".
std::string FormatSize(uint64_t bytes);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_TEXT_H_
