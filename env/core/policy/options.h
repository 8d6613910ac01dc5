#ifndef PREWAL_ENV_CORE_POLICY_OPTIONS_H_
#define PREWAL_ENV_CORE_POLICY_OPTIONS_H_

#include <string>
#include <string_view>
#include <vector>

#include "prewal/options.h"

// Options as text. Names and values may be in any letter case. Functions that
// can fail return false and put a message for the user into `*error`.

namespace prewal::core {

struct OptionSpec {
  const char* name;
  const char* allowed;  // Completes "expected ...".
  bool (*parse)(std::string_view value, Options* options);
  std::string (*format)(const Options& options);
};

const std::vector<OptionSpec>& OptionSpecs();

// Null if there is no such option.
const OptionSpec* FindOption(std::string_view name);

bool SetOption(std::string_view name, std::string_view value, Options* options,
               std::string* error);

// Applies "name=value;name=value". "id=prewal" and a bare "prewal" are skipped,
// so the object registry's strings work. Changes nothing if it fails.
bool ParseOptions(std::string_view text, Options* options, std::string* error);

// Checks a struct that was filled in directly.
bool ValidateOptions(const Options& options, std::string* error);

// The inverse of ParseOptions.
std::string FormatOptions(const Options& options);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_POLICY_OPTIONS_H_
