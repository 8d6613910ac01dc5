#include "env/core/policy/text.h"

#include <algorithm>
#include <charconv>

#include "env/core/os/units.h"

namespace prewal::core {
namespace {

constexpr std::string_view kUnitLetters = "KMGT";

std::optional<uint64_t> UnitBytes(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t index = Normalized(kUnitLetters).find(unit[0]);
  const std::string rest = unit.substr(1);
  if (index == std::string::npos ||
      !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) {
    return std::nullopt;
  }
  return kKiB << (10 * index);
}

std::optional<uint64_t> ParseDigits(std::string_view digits) {
  uint64_t value = 0;
  const char* const end = digits.data() + digits.size();
  const auto [rest, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || rest != end) return std::nullopt;
  return value;
}

}  // namespace

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string Normalized(std::string_view text) {
  std::string result(Trimmed(text));
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

std::optional<uint64_t> ParseSize(std::string_view text) {
  const std::string size = Normalized(text);
  const std::string number =
      size.substr(0, size.find_first_not_of("0123456789."));
  const size_t point = number.find('.');
  const auto unit_bytes = UnitBytes(Normalized(size.substr(number.size())));
  const auto whole = ParseDigits(number.substr(0, point));
  if (!unit_bytes || !whole || *whole > INT64_MAX / *unit_bytes) {
    return std::nullopt;
  }
  if (point == std::string::npos) return *whole * *unit_bytes;

  // "1.024" could be a thousand: a fraction needs a unit.
  const std::string fraction = number.substr(point + 1);
  if (*unit_bytes == 1 || !ParseDigits(fraction)) return std::nullopt;
  uint64_t fraction_bytes = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    fraction_bytes = (fraction_bytes + (*digit - '0') * *unit_bytes) / 10;
  }
  return *whole * *unit_bytes + fraction_bytes;
}

std::string FormatSize(uint64_t bytes) {
  std::string unit;
  for (const char letter : kUnitLetters) {
    if (bytes == 0 || bytes % kKiB != 0) break;
    bytes /= kKiB;
    unit = letter;
  }
  return std::to_string(bytes) + unit;
}

}  // namespace prewal::core
