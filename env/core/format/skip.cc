#include "env/core/format/skip.h"

#include <algorithm>
#include <utility>

#include "env/core/format/log_format.h"

namespace prewal::core {
namespace {

// The payload that the First takes, so that whole headers fill the next block
// up to the rest of a fragment that was to stand at `position`.
size_t LeadBytes(size_t position) {
  return (kHeaderBytes - position % kHeaderBytes) % kHeaderBytes;
}

void AddEmptyMiddles(size_t count, std::string* bytes) {
  const std::string middle = EncodeFragment(Role::kMiddle, std::nullopt, "");
  for (size_t i = 0; i < count; ++i) *bytes += middle;
}

std::string FirstBlock(std::string first_fragment) {
  std::string block = std::move(first_fragment);
  AddEmptyMiddles((kBlockBytes - block.size()) / kHeaderBytes, &block);
  block.resize(kBlockBytes);
  return block;
}

// Empty if the fragment, which was to stand at `position`, cannot be split.
std::string StretchFragment(size_t position, std::string_view fragment) {
  const FragmentHeader header = DecodeHeader(fragment);
  const Role role = header.role();
  // New checksums must not bless a fragment that was damaged.
  if ((role != Role::kWhole && role != Role::kFirst) ||
      !StartsWithValidFragment(fragment)) {
    return "";
  }
  const std::string_view payload = fragment.substr(header.header_bytes);
  const size_t lead_bytes = LeadBytes(position);
  if (payload.size() < lead_bytes) {
    return role == Role::kFirst && position + fragment.size() == kBlockBytes
               ? FirstBlock(std::string(fragment))
               : "";
  }
  std::optional<uint32_t> log_number;
  if (header.recyclable()) log_number = DecodeLogNumber(fragment);
  std::string bytes = FirstBlock(
      EncodeFragment(Role::kFirst, log_number, payload.substr(0, lead_bytes)));
  AddEmptyMiddles((position + lead_bytes) / kHeaderBytes, &bytes);
  return bytes +
         EncodeFragment(role == Role::kWhole ? Role::kLast : Role::kMiddle,
                        log_number, payload.substr(lead_bytes));
}

}  // namespace

std::optional<Stretched> Stretch(uint64_t offset, std::string_view bytes) {
  Stretched result{"", 0};
  while (result.replaced_bytes < bytes.size()) {
    const size_t position = (offset + result.replaced_bytes) % kBlockBytes;
    const size_t left_bytes = kBlockBytes - position;
    const std::string_view rest = bytes.substr(result.replaced_bytes);
    if (rest.size() < std::min(left_bytes, kHeaderBytes)) break;
    if (left_bytes < kHeaderBytes || DecodeHeader(rest).type == 0) {
      result.replaced_bytes += left_bytes;  // The engine's own padding.
      continue;
    }
    const size_t fragment_bytes =
        std::min(DecodeHeader(rest).total_bytes, left_bytes);
    if (rest.size() < fragment_bytes) break;
    const std::string_view fragment = rest.substr(0, fragment_bytes);
    result.replaced_bytes += fragment_bytes;
    if (const std::string stretched = StretchFragment(position, fragment);
        !stretched.empty()) {
      result.bytes += stretched;
      return result;
    }
    result.bytes.append(fragment).append(kBlockBytes - fragment_bytes, '\0');
  }
  return std::nullopt;
}

std::string LoneLastFragment() {
  return EncodeFragment(Role::kLast, std::nullopt, "");
}

}  // namespace prewal::core
