#ifndef PREWAL_TESTS_SUPPORT_LOG_BUILDER_H_
#define PREWAL_TESTS_SUPPORT_LOG_BUILDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace prewal::test {

// Writes the engines' log format, sharing no code with the scan that reads it.
class LogBuilder {
 public:
  // With a log number, the recyclable format.
  explicit LogBuilder(std::optional<uint32_t> log_number = std::nullopt)
      : log_number_(log_number) {}

  // Each returns the bytes that it added.
  std::string Add(std::string_view payload);
  std::string Add(size_t payload_bytes) {
    return Add(std::string(payload_bytes, 'x'));
  }
  // One fragment, in a new block if it does not fit into this one. In the
  // recyclable format, odd types from 11 on carry the log number.
  std::string AddUnsplit(uint8_t type, std::string_view payload);

  // Adds one record so that `left_bytes` remain in the block.
  void FillBlockUpTo(size_t left_bytes);

  const std::string& bytes() const { return bytes_; }
  uint64_t size() const { return bytes_.size(); }

 private:
  size_t HeaderBytes() const { return log_number_ ? 11 : 7; }
  size_t LeftInBlock() const;
  void Emit(uint8_t type, std::string_view payload);

  std::optional<uint32_t> log_number_;
  std::string bytes_;
};

// `log` with padding, as a crash leaves it.
std::string Padded(std::string log);

// `log` with a skip at `offset`, which lies between two records.
std::string Skipped(std::string_view log, uint64_t offset);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SUPPORT_LOG_BUILDER_H_
