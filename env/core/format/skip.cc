#include "env/core/format/skip.h"

#include <algorithm>
#include <utility>

namespace prewal::core {
namespace {

// The payload that the First takes, so that whole headers fill the next block
// up to the rest of a fragment that was to stand at `position`.
size_t LeadBytes(size_t position) {
  return (kHeaderBytes - position % kHeaderBytes) % kHeaderBytes;
}

std::string EmptyMiddles(size_t count) {
  const size_t total_bytes = count * kHeaderBytes;
  std::string bytes = EncodeFragment(Role::kMiddle, std::nullopt, "");
  while (bytes.size() < total_bytes) bytes += bytes;
  bytes.resize(total_bytes);
  return bytes;
}

bool BeginsWith(std::string_view bytes, std::string_view prefix) {
  return bytes.substr(0, prefix.size()) == prefix;
}

std::string_view WithoutTrailingZeros(std::string_view bytes) {
  return bytes.substr(0, LengthWithoutTrailingZeros(bytes));
}

std::string FirstBlock(std::string first_fragment) {
  std::string block = std::move(first_fragment);
  block += EmptyMiddles((kBlockBytes - block.size()) / kHeaderBytes);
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
  return FirstBlock(EncodeFragment(Role::kFirst, log_number,
                                   payload.substr(0, lead_bytes))) +
         EmptyMiddles((position + lead_bytes) / kHeaderBytes) +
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

bool SkipMatcher::AddBlock(std::string_view block) {
  if (stage_ == Stage::kNoSkip) return false;
  const std::string_view data = WithoutTrailingZeros(block);
  if (data.empty()) {
    if (stage_ != Stage::kZeros) stage_ = Stage::kCutShort;
  } else if (stage_ == Stage::kCutShort) {
    stage_ = Stage::kNoSkip;
  } else if (stage_ != Stage::kFirst) {
    stage_ = MatchLeadingBlock(block);
  } else if (!offset_) {
    return true;
  } else if (const std::string middles = EmptyMiddles(middles_);
             BeginsWith(middles, data)) {
    stage_ = Stage::kCutShort;
  } else {
    stage_ = Stage::kNoSkip;
    return BeginsWith(data, middles) &&
           !BeginsWith(data.substr(middles.size()), EmptyMiddles(1));
  }
  return false;
}

SkipMatcher::Stage SkipMatcher::MatchLeadingBlock(std::string_view block) {
  const size_t data_bytes = LengthWithoutTrailingZeros(block);
  if (data_bytes < kHeaderBytes) return Stage::kCutShort;
  const FragmentHeader header = DecodeHeader(block);
  const Role role = header.role();
  const bool is_short = header.total_bytes - header.header_bytes < kHeaderBytes;
  if (role != Role::kUnsplit && role != Role::kCompression &&
      !(is_short && (role == Role::kFirst || role == Role::kWhole))) {
    return Stage::kNoSkip;
  }
  if (!StartsWithValidFragment(block)) {
    return data_bytes < header.total_bytes ? Stage::kCutShort : Stage::kNoSkip;
  }
  // The engine starts a new block for what does not fit.
  const size_t needed_bytes =
      role == Role::kFirst ? header.header_bytes : header.total_bytes;
  if (offset_ && *offset_ % kBlockBytes + needed_bytes > kBlockBytes) {
    offset_ = RoundUp(*offset_, kBlockBytes);
  }
  if (role == Role::kFirst) return MatchFirstBlock(block, header);
  if (offset_) *offset_ += header.total_bytes;
  if (role == Role::kWhole) ++records_;
  return data_bytes <= header.total_bytes ? Stage::kUnsplit : Stage::kNoSkip;
}

SkipMatcher::Stage SkipMatcher::MatchFirstBlock(std::string_view block,
                                                const FragmentHeader& header) {
  if (offset_) {
    const size_t position = *offset_ % kBlockBytes;
    const size_t lead_bytes = header.total_bytes - header.header_bytes;
    if (lead_bytes == LeadBytes(position)) {
      middles_ = (position + lead_bytes) / kHeaderBytes;
    } else if (position + header.total_bytes != kBlockBytes) {
      return Stage::kNoSkip;
    }
  }
  const std::string expected =
      FirstBlock(std::string(block.substr(0, header.total_bytes)));
  if (block == expected) return Stage::kFirst;
  return BeginsWith(expected, WithoutTrailingZeros(block)) ? Stage::kCutShort
                                                           : Stage::kNoSkip;
}

}  // namespace prewal::core
