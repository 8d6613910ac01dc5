#include "env/core/format/framing.h"

#include <algorithm>

namespace prewal::core {

void Framing::AddInPieces(std::string_view data) {
  if (content_ == Content::kUndecided) JudgeFirstFragment(data);
  while (!data.empty() && content_ != Content::kNotALog) {
    const size_t used_bytes =
        offset_ < next_header_offset_
            ? std::min<uint64_t>(data.size(), next_header_offset_ - offset_)
            : ReadHeader(data);
    offset_ += used_bytes;
    data.remove_prefix(used_bytes);
  }
}

void Framing::JudgeFirstFragment(std::string_view data) {
  first_bytes_.append(data.substr(0, kBlockBytes - first_bytes_.size()));
  if (first_bytes_.size() < kHeaderBytes) return;
  const FragmentHeader header = DecodeHeader(first_bytes_);
  const bool plausible =
      header.role() != Role::kUnknown && header.total_bytes <= kBlockBytes;
  if (plausible && first_bytes_.size() < header.total_bytes) return;
  content_ = plausible && StartsWithValidFragment(first_bytes_)
                 ? Content::kLog
                 : Content::kNotALog;
  std::string().swap(first_bytes_);
}

size_t Framing::ReadHeader(std::string_view data) {
  const uint64_t start = next_header_offset_;
  const uint64_t block_end = RoundUp(start + 1, kBlockBytes);
  if (block_end - start < kHeaderBytes) {
    next_header_offset_ = block_end;
    return 0;
  }
  std::string_view bytes = data.substr(0, kHeaderBytes - split_header_.size());
  const size_t used_bytes = bytes.size();
  if (used_bytes < kHeaderBytes) bytes = split_header_.append(bytes);
  if (bytes.size() == kHeaderBytes) {
    const FragmentHeader header = DecodeHeader(bytes);
    const bool is_trailer = header.type == 0;
    next_header_offset_ = is_trailer ? block_end : start + header.total_bytes;
    if (!is_trailer) {
      const Role role = header.role();
      if (role == Role::kUnknown) content_ = Content::kNotALog;
      header_end_ = start + kHeaderBytes;
      const bool goes_on = role == Role::kFirst || role == Role::kMiddle;
      record_end_ = goes_on ? kNever : next_header_offset_;
    }
    split_header_.clear();
  }
  return used_bytes;
}

}  // namespace prewal::core
