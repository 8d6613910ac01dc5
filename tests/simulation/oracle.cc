#include "tests/simulation/oracle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "env/core/format/log_scan.h"

namespace prewal::test {
namespace {

constexpr size_t kBlock = 32768;

bool IsZeroFrom(const std::string& bytes, size_t offset) {
  return offset >= bytes.size() ||
         core::IsBlank(std::string_view{bytes}.substr(offset));
}

size_t CommonPrefix(const std::string& a, const std::string& b) {
  const size_t limit = std::min(a.size(), b.size());
  size_t same = 0;
  while (same + 512 <= limit && std::memcmp(&a[same], &b[same], 512) == 0) {
    same += 512;
  }
  while (same < limit && a[same] == b[same]) ++same;
  return same;
}

// The fragment of `log` that holds or follows `offset`.
struct Place {
  size_t previous_end = 0;
  size_t start = 0;  // Differs by any padding.
};

Place Locate(const std::string& log, size_t offset) {
  Place place;
  while (place.start + 7 <= log.size()) {
    const auto byte = [&](size_t index) {
      return static_cast<uint8_t>(log[place.start + index]);
    };
    const size_t left = kBlock - place.start % kBlock;
    if (left < 7 || byte(6) == 0) {
      place.start += left;
      continue;
    }
    const size_t end = place.start + 7 + byte(4) + 256 * byte(5);
    if (end > offset) break;
    place = {end, end};
  }
  return place;
}

// If `image` is marked, and no record is intact behind the first that is not:
// the end of the one before that.
std::optional<size_t> EndBeforeLostAppend(const std::string& image,
                                          const std::string& written) {
  if (!IsMarked(image)) return std::nullopt;
  size_t end = 0;
  bool has_loss = false;
  bool is_intact = true;
  for (size_t at = 0; at + 7 <= written.size();) {
    const auto byte = [&](size_t index) {
      return static_cast<uint8_t>(written[at + index]);
    };
    const size_t left = kBlock - at % kBlock;
    if (left < 7 || byte(6) == 0) {
      at += left;
      continue;
    }
    const size_t bytes = 7 + byte(4) + 256 * byte(5);
    const bool ends_record = byte(6) != 2 && byte(6) != 3;
    is_intact = is_intact && at + bytes <= image.size() &&
                image.compare(at, bytes, written, at, bytes) == 0;
    at += bytes;
    if (!ends_record) continue;
    if (is_intact && has_loss) return std::nullopt;
    if (is_intact) end = at;
    has_loss = !std::exchange(is_intact, true);
  }
  return end;
}

}  // namespace

bool IsMarked(const std::string& image) {
  return !image.empty() && image.size() % kBlock == 0 &&
         IsZeroFrom(image, image.size() - kBlock);
}

std::string StockEquivalent(const std::string& image,
                            const std::string& written) {
  if (!IsMarked(image)) return image;
  const size_t first_loss = CommonPrefix(image, written);
  const Place place = Locate(written, first_loss);
  return written.substr(0, IsZeroFrom(image, place.previous_end)
                               ? place.previous_end
                               : std::max(first_loss, place.start + 1));
}

Files StockEquivalents(const Files& images, const Files& written) {
  Files stock;
  bool is_newest = true;
  for (auto wal = images.rbegin(); wal != images.rend(); ++wal) {
    const auto& [name, image] = *wal;
    const std::string& log = written.at(name);
    const std::optional<size_t> end = EndBeforeLostAppend(image, log);
    stock[name] =
        is_newest && end ? log.substr(0, *end) : StockEquivalent(image, log);
    is_newest = is_newest && stock[name].empty();
  }
  return stock;
}

bool ExpectAllRecoverable(const Files& images, const Files& written,
                          std::map<std::string, size_t> synced_bytes) {
  bool has_tail = false;
  for (const auto& [name, image] : images) {
    SCOPED_TRACE(name);
    ExpectRecoverable(image, written.at(name), synced_bytes[name]);
    EXPECT_FALSE(has_tail && !image.empty()) << "an older WAL is padded";
    has_tail = has_tail || IsMarked(image);
  }
  return has_tail;
}

void ExpectRecoverable(const std::string& image, const std::string& written,
                       size_t synced_bytes) {
  const size_t intact_bytes = CommonPrefix(image, written);
  EXPECT_GE(intact_bytes, synced_bytes) << "synced data is lost";

  core::LogScanner scanner(std::nullopt);
  for (size_t offset = 0; offset < image.size(); offset += kBlock) {
    scanner.AddBlock(std::string_view{image}.substr(offset, kBlock));
  }
  core::LogScan scan = scanner.Finish();
  const size_t shown_bytes = scan.ShownBytes();
  // The one byte that stands for a torn fragment may have any value.
  EXPECT_LE(shown_bytes, intact_bytes + 1) << "a hole or zeros are shown";

  const size_t stock_bytes = StockEquivalent(image, written).size();
  const size_t whole_bytes = Locate(written, stock_bytes).previous_end;
  EXPECT_EQ(Locate(written, shown_bytes).previous_end, whole_bytes);
  EXPECT_EQ(shown_bytes > whole_bytes, stock_bytes > whole_bytes)
      << "a tear is hidden or invented";

  scan.is_newest = true;
  EXPECT_EQ(scan.ShownBytes(),
            EndBeforeLostAppend(image, written).value_or(shown_bytes));
}

}  // namespace prewal::test
