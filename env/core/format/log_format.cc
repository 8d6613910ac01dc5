#include "env/core/format/log_format.h"

#include <charconv>
#include <cstring>

#include "env/core/format/crc32c.h"
#include "env/core/os/paths.h"

namespace prewal::core {
namespace {

std::string ToLittleEndian(uint32_t value, size_t size_bytes) {
  std::string bytes;
  for (size_t i = 0; i < size_bytes; ++i) {
    bytes += static_cast<char>(value >> (8 * i));
  }
  return bytes;
}

bool IsRecyclable(uint8_t type) {
  return (type >= 5 && type <= 8) || type == 11 || type == 131;
}

bool ChecksOut(std::string_view bytes, size_t total_bytes) {
  return total_bytes <= bytes.size() &&
         LittleEndian(bytes.substr(0, 4)) ==
             ChecksumOf(bytes.substr(0, total_bytes));
}

}  // namespace

Role FragmentHeader::role() const {
  switch (type) {
    case 1:
    case 5:
      return Role::kWhole;
    case 2:
    case 6:
      return Role::kFirst;
    case 3:
    case 7:
      return Role::kMiddle;
    case 4:
    case 8:
      return Role::kLast;
    case 9:
      return Role::kCompression;
    case 10:  // Timestamp sizes.
    case 11:
    case 130:  // The preceding WAL.
    case 131:
      return Role::kUnsplit;
    default:
      return Role::kUnknown;
  }
}

FragmentHeader DecodeHeader(std::string_view bytes) {
  FragmentHeader header;
  header.type = static_cast<uint8_t>(bytes[kTypeOffset]);
  if (IsRecyclable(header.type)) header.header_bytes = kRecyclableHeaderBytes;
  header.total_bytes =
      header.header_bytes + LittleEndian(bytes.substr(kLengthOffset, 2));
  return header;
}

std::string EncodeFragment(Role role, std::optional<uint32_t> log_number,
                           std::string_view payload) {
  std::string fragment(kLengthOffset, '\0');
  fragment += ToLittleEndian(payload.size(), 2);
  fragment += static_cast<char>(static_cast<int>(role) + (log_number ? 5 : 1));
  if (log_number) fragment += ToLittleEndian(*log_number, 4);
  fragment += payload;
  return fragment.replace(0, 4, ToLittleEndian(ChecksumOf(fragment), 4));
}

uint32_t ChecksumOf(std::string_view fragment) {
  const uint32_t crc = Crc32c(fragment.substr(kTypeOffset));
  return ((crc >> 15) | (crc << 17)) + 0xa282ead8;
}

bool StartsWithValidFragment(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes) return false;
  const FragmentHeader header = DecodeHeader(bytes);
  return header.type != 0 && ChecksOut(bytes, header.total_bytes);
}

bool HasUnknownFragment(std::string_view block) {
  while (block.size() >= kHeaderBytes) {
    const FragmentHeader header = DecodeHeader(block);
    if (header.type == 0 || header.total_bytes > block.size()) return false;
    if (header.role() == Role::kUnknown) {
      // It may or may not carry a log number.
      return ChecksOut(block, header.total_bytes) ||
             ChecksOut(block, header.total_bytes + kRecyclableHeaderBytes -
                                  kHeaderBytes);
    }
    block.remove_prefix(header.total_bytes);
  }
  return false;
}

uint32_t DecodeLogNumber(std::string_view fragment) {
  return LittleEndian(fragment.substr(kHeaderBytes, 4));
}

size_t LengthWithoutTrailingZeros(std::string_view bytes) {
  // Bytes that equal their neighbours are all the same; memcmp is vectorised.
  if (bytes.empty() ||
      (bytes[0] == 0 &&
       std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0)) {
    return 0;
  }
  return bytes.find_last_not_of('\0') + 1;
}

std::optional<uint64_t> WalNumber(std::string_view path) {
  constexpr std::string_view kSuffix = ".log";
  const std::string_view name = NameOf(path);
  const char* const name_end = name.data() + name.size();
  uint64_t number = 0;
  const auto [rest, error] = std::from_chars(name.data(), name_end, number);
  if (error != std::errc() ||
      std::string_view(rest, name_end - rest) != kSuffix) {
    return std::nullopt;
  }
  return number;
}

std::string NewestOptionsFile(const std::vector<std::string>& names) {
  constexpr std::string_view kPrefix = "OPTIONS-";
  std::string newest;
  for (const std::string& name : names) {
    // One that is still being written has a suffix, as an editor's backup has.
    if (name.rfind(kPrefix, 0) == 0 &&
        name.find_first_not_of("0123456789", kPrefix.size()) ==
            std::string::npos &&
        (name.size() != newest.size() ? name.size() > newest.size()
                                      : name > newest)) {
      newest = name;
    }
  }
  return newest;
}

std::string WalDirIn(std::string_view options) {
  constexpr std::string_view kKey = " wal_dir=";
  const size_t key = options.find(kKey);
  if (key == std::string_view::npos) return "";
  std::string path;
  for (size_t i = key + kKey.size(); i < options.size() && options[i] != '\n';
       ++i) {
    if (options[i] == '\\' && i + 1 < options.size()) ++i;
    path += options[i];
  }
  return path;
}

}  // namespace prewal::core
