#include "tests/support/log_builder.h"

#include <array>
#include <stdexcept>

#include "env/core/format/skip.h"

namespace prewal::test {
namespace {

constexpr size_t kBlock = 32768;

uint32_t SoftwareCrc32c(std::string_view bytes) {
  static const auto table = [] {
    std::array<uint32_t, 256> entries{};
    for (uint32_t i = 0; i < entries.size(); ++i) {
      uint32_t crc = i;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
      entries[i] = crc;
    }
    return entries;
  }();
  uint32_t crc = ~0U;
  for (const char byte : bytes) crc = crc >> 8 ^ table[(crc ^ byte) & 0xff];
  return ~crc;
}

std::string LittleEndian(uint32_t value, int bytes) {
  std::string encoded;
  for (int i = 0; i < bytes; ++i) encoded += static_cast<char>(value >> 8 * i);
  return encoded;
}

}  // namespace

size_t LogBuilder::LeftInBlock() const { return kBlock - size() % kBlock; }

void LogBuilder::Emit(uint8_t type, std::string_view payload) {
  std::string covered(1, static_cast<char>(type));
  if ((type >= 5 && type <= 8) || type == 11 || type == 131 ||
      (type > 11 && type % 2 == 1 && log_number_)) {
    covered += LittleEndian(log_number_.value_or(0), 4);
  }
  covered += payload;
  const uint32_t crc = SoftwareCrc32c(covered);
  bytes_ += LittleEndian((crc >> 15 | crc << 17) + 0xa282ead8, 4) +
            LittleEndian(payload.size(), 2) + covered;
}

std::string LogBuilder::Add(std::string_view payload) {
  const size_t start = size();
  for (bool first = true; first || !payload.empty(); first = false) {
    if (LeftInBlock() < HeaderBytes()) bytes_.append(LeftInBlock(), '\0');
    const auto part = payload.substr(0, LeftInBlock() - HeaderBytes());
    payload.remove_prefix(part.size());
    const int continued_type = first ? 2 : 3;
    const int final_type = first ? 1 : 4;
    Emit(
        (payload.empty() ? final_type : continued_type) + (log_number_ ? 4 : 0),
        part);
  }
  return bytes_.substr(start);
}

std::string LogBuilder::AddUnsplit(uint8_t type, std::string_view payload) {
  const size_t start = size();
  if (LeftInBlock() < HeaderBytes() + payload.size()) {
    bytes_.append(LeftInBlock(), '\0');
  }
  Emit(type, payload);
  return bytes_.substr(start);
}

void LogBuilder::FillBlockUpTo(size_t left_bytes) {
  Add(LeftInBlock() - HeaderBytes() - left_bytes);
}

std::string Padded(std::string log) {
  log.resize((log.size() / kBlock + 3) * kBlock);
  return log;
}

std::string Skipped(std::string_view log, uint64_t offset) {
  const auto stretched = core::Stretch(offset, log.substr(offset));
  if (!stretched) throw std::invalid_argument("no record to stretch");
  return Padded(std::string(log.substr(0, offset)))
      .append(stretched->bytes)
      .append(log.substr(offset + stretched->replaced_bytes));
}

}  // namespace prewal::test
