#include "env/core/policy/options.h"

#include <algorithm>
#include <iterator>

#include "env/core/os/io.h"
#include "env/core/os/paths.h"
#include "env/core/os/units.h"
#include "env/core/policy/text.h"

namespace prewal::core {
namespace {

// In the order of the enumeration.
constexpr std::string_view kModeNames[] = {"auto", "zeros", "fallocate",
                                           "sparse", "off"};

bool IsDirectory(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool ParseMode(std::string_view value, Mode* mode) {
  const auto* found = std::find(std::begin(kModeNames), std::end(kModeNames),
                                Normalized(value));
  if (found == std::end(kModeNames)) return false;
  *mode = static_cast<Mode>(found - std::begin(kModeNames));
  return true;
}

std::string FormatMode(Mode mode) {
  const auto index = static_cast<size_t>(mode);
  return index < std::size(kModeNames) ? std::string(kModeNames[index])
                                       : std::to_string(index);
}

bool ParseSizeBetween(std::string_view value, uint64_t min_bytes,
                      uint64_t max_bytes, uint64_t* bytes) {
  const auto size = ParseSize(value);
  if (!size || *size < min_bytes || *size > max_bytes) return false;
  *bytes = *size;
  return true;
}

// Whether a later option or line has slipped into `text`, for want of a ';'.
bool HoldsAnotherOption(std::string_view text) {
  for (size_t at = 0; (at = text.find('=', at + 1)) != std::string::npos;) {
    const std::string before = Normalized(text.substr(0, at));
    const size_t start = before.find_last_of(", \t&:") + 1;
    const std::string name = before.substr(start);
    if (start > 0 && (name == "id" || FindOption(name) != nullptr)) return true;
  }
  return Trimmed(text).find_first_of("\r\n") != std::string::npos;
}

// The likely cause of a refused "name=value", to end its message.
const char* Hint(std::string_view item) {
  // A path may hold either.
  const std::string_view head = item.substr(0, item.find('/'));
  if (head.find_first_of("'\"") != std::string::npos)
    return "; remove the quotes";
  const bool joined =
      HoldsAnotherOption(item) || head.find(',') != std::string::npos;
  return joined ? "; only ';' separates options" : "";
}

// A relative path would move with the host's working directory. Whether the
// file can be written is no matter here: that must not stop a database.
bool ParseFilePath(std::string_view value, std::string* result) {
  const std::string path(Trimmed(value));
  if (!path.empty()) {
    // A directory that exists may have any name.
    const size_t from = IsDirectory(ParentOf(path)) ? path.rfind('/') : 0;
    if (path[0] != '/' || path.back() == '/' ||
        path.find(';') != std::string::npos ||
        HoldsAnotherOption(path.substr(from))) {
      return false;
    }
  }
  *result = path;
  return true;
}

bool ParseBool(std::string_view text, bool* result) {
  const std::string value = Normalized(text);
  const bool yes =
      value == "true" || value == "1" || value == "on" || value == "yes";
  const bool no =
      value == "false" || value == "0" || value == "off" || value == "no";
  if (yes || no) *result = yes;
  return yes || no;
}

}  // namespace

const std::vector<OptionSpec>& OptionSpecs() {
  static const auto* const specs = new std::vector<OptionSpec>{
      {"mode", "auto, zeros, fallocate, sparse or off",
       [](std::string_view value, Options* options) {
         return ParseMode(value, &options->mode);
       },
       [](const Options& options) { return FormatMode(options.mode); }},
      {"prealloc_bytes", "a size from 0 to 64G, such as 64M",
       [](std::string_view value, Options* options) {
         return ParseSizeBetween(value, 0, 64 * kGiB, &options->prealloc_bytes);
       },
       [](const Options& options) {
         return FormatSize(options.prealloc_bytes);
       }},
      {"max_flush_bytes", "a size from 1 to 1G, such as 64K",
       [](std::string_view value, Options* options) {
         return ParseSizeBetween(value, 1, kGiB, &options->max_flush_bytes);
       },
       [](const Options& options) {
         return FormatSize(options.max_flush_bytes);
       }},
      {"guard_readers", "true or false",
       [](std::string_view value, Options* options) {
         return ParseBool(value, &options->guard_readers);
       },
       [](const Options& options) {
         return std::string(options.guard_readers ? "true" : "false");
       }},
      {"log_file", "a file's absolute path",
       [](std::string_view value, Options* options) {
         return ParseFilePath(value, &options->log_file);
       },
       [](const Options& options) { return options.log_file; }},
      {"metrics_file", "a regular file's absolute path",
       [](std::string_view value, Options* options) {
         return ParseFilePath(value, &options->metrics_file);
       },
       [](const Options& options) { return options.metrics_file; }},
  };
  return *specs;
}

const OptionSpec* FindOption(std::string_view name) {
  const std::string wanted = Normalized(name);
  for (const OptionSpec& spec : OptionSpecs()) {
    if (wanted == spec.name) return &spec;
  }
  return nullptr;
}

bool SetOption(std::string_view name, std::string_view value, Options* options,
               std::string* error) {
  const OptionSpec* spec = FindOption(name);
  if (spec == nullptr) {
    *error = "prewal: unknown option '" + std::string(name) + "': expected";
    const char* separator = " one of ";
    for (const OptionSpec& known : OptionSpecs()) {
      error->append(separator).append(known.name);
      separator = ", ";
    }
  } else if (spec->parse(value, options)) {
    return true;
  } else {
    *error = "prewal: bad value '" + std::string(value) + "' for " +
             spec->name + ": expected " + spec->allowed;
  }
  *error += Hint(std::string(name).append("=").append(value));
  return false;
}

bool ParseOptions(std::string_view text, Options* options, std::string* error) {
  Options parsed = *options;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(';'));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    const std::string_view name = item.substr(0, item.find('='));
    const std::string_view value =
        item.substr(std::min(item.size(), name.size() + 1));
    if (Normalized(item).empty() || Normalized(item) == "prewal" ||
        (Normalized(name) == "id" && Normalized(value) == "prewal")) {
      continue;
    }
    if (name == item) {
      *error = "prewal: '" + std::string(Trimmed(item)) +
               "' has no '=': expected name=value" + Hint(item);
      return false;
    }
    if (!SetOption(name, value, &parsed, error)) return false;
  }
  *options = parsed;
  return true;
}

bool ValidateOptions(const Options& options, std::string* error) {
  Options scratch;
  return std::all_of(
      OptionSpecs().begin(), OptionSpecs().end(), [&](const OptionSpec& spec) {
        return SetOption(spec.name, spec.format(options), &scratch, error);
      });
}

std::string FormatOptions(const Options& options) {
  std::string text;
  for (const OptionSpec& spec : OptionSpecs()) {
    const std::string value = spec.format(options);
    if (value.empty()) continue;
    if (!text.empty()) text += ';';
    text.append(spec.name).append("=").append(value);
  }
  return text;
}

}  // namespace prewal::core
