#ifndef PREWAL_ENV_CORE_FORMAT_FRAMING_H_
#define PREWAL_ENV_CORE_FORMAT_FRAMING_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "env/core/format/log_format.h"

namespace prewal::core {

// Follows the fragment headers in the bytes that are appended to a file,
// however they are split. Only the first fragment's checksum is verified.
class Framing {
 public:
  enum class Content { kUndecided, kLog, kNotALog };

  // For a log that holds whole records up to `offset`, if that is not 0.
  explicit Framing(uint64_t offset = 0)
      : content_(offset == 0 ? Content::kUndecided : Content::kLog),
        offset_(offset),
        next_header_offset_(offset) {}

  void Add(std::string_view data) {
    // Most appends are one whole record, and this spares them every call.
    if (content_ != Content::kLog || offset_ != next_header_offset_ ||
        offset_ % kBlockBytes > kBlockBytes - kHeaderBytes ||
        !IsOneWholeRecord(data)) {
      return AddInPieces(data);
    }
    header_end_ = offset_ + kHeaderBytes;
    offset_ += data.size();
    next_header_offset_ = record_end_ = offset_;
  }

  uint64_t offset() const { return offset_; }

  // Decided as soon as the first fragment is complete. Any later header of an
  // unknown type makes it kNotALog for good.
  Content content() const { return content_; }

  // Whether the bytes so far end inside a fragment, other than right behind its
  // header: recovery knows a tear there.
  bool InFragment() const {
    return !split_header_.empty() ||
           (offset_ < next_header_offset_ && offset_ != header_end_);
  }

  // Whether the bytes so far end inside a fragment, or between two fragments of
  // one record.
  bool InRecord() const {
    return !split_header_.empty() || offset_ < record_end_;
  }

 private:
  void AddInPieces(std::string_view data);
  void JudgeFirstFragment(std::string_view data);
  // Returns how many bytes of `data`, which starts in a header, it used.
  size_t ReadHeader(std::string_view data);

  Content content_;
  std::string first_bytes_;   // While undecided.
  std::string split_header_;  // The start of a header that is not complete.
  uint64_t offset_;
  uint64_t next_header_offset_;
  uint64_t header_end_ = 0;  // The end of the last complete header.
  uint64_t record_end_ = 0;  // kNever until the record's last header has come.
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_FRAMING_H_
