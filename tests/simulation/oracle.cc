#include "tests/simulation/oracle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "env/core/format/log_scan.h"
#include "env/core/format/skip.h"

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

// If `image` has a skip, whole or begun, or ends in the lone fragment that
// stops a reader: the stock file that has lost as much.
std::optional<std::string> WithoutSkip(const std::string& image,
                                       const std::string& written) {
  if (IsMarked(image)) return std::nullopt;
  const Place place = Locate(written, CommonPrefix(image, written));
  const size_t from = place.previous_end;
  size_t to = core::RoundUp(from, kBlock);
  if (to + kBlock >= image.size() ||
      !core::IsBlank(
          std::string_view{image}.substr(from, to + kBlock - from))) {
    return std::nullopt;
  }
  while (to + kBlock < image.size() &&
         core::IsBlank(std::string_view{image}.substr(to, kBlock))) {
    to += kBlock;
  }
  const std::string behind = image.substr(to);
  const std::string torn = written.substr(0, place.start + 1);
  if (CommonPrefix(behind, core::LoneLastFragment()) == behind.size()) {
    return torn;
  }
  const std::optional<core::Stretched> stretched =
      core::Stretch(from, std::string_view{written}.substr(from));
  if (!stretched) return std::nullopt;
  const size_t same_bytes = CommonPrefix(behind, stretched->bytes);
  if (same_bytes == stretched->bytes.size()) {
    return written.substr(0, from + stretched->replaced_bytes) +
           behind.substr(same_bytes);
  }
  return same_bytes == behind.size() ? std::optional(torn) : std::nullopt;
}

core::LogScan Scan(std::string_view image) {
  core::LogScanner scanner(std::nullopt);
  for (size_t offset = 0; offset < image.size(); offset += kBlock) {
    scanner.AddBlock(image.substr(offset, kBlock));
  }
  return scanner.Finish();
}

// Empty if there are too few.
const std::string& WalFromNewest(const Files& images, int age) {
  static const auto* const none = new std::string;
  for (auto file = images.rbegin(); file != images.rend(); ++file) {
    if (core::WalNumber(file->first) && age-- == 0) return file->second;
  }
  return *none;
}

}  // namespace

bool IsMarked(const std::string& image) {
  return !image.empty() && image.size() % kBlock == 0 &&
         IsZeroFrom(image, image.size() - kBlock);
}

bool EndsInBlankWal(const Files& images) {
  const std::string& newest = WalFromNewest(images, 0);
  return IsMarked(newest) && core::IsBlank(newest);
}

bool HasOlderPadding(const Files& images) {
  return IsMarked(WalFromNewest(images, 1)) &&
         !core::IsBlank(WalFromNewest(images, 0));
}

std::string StockEquivalent(const std::string& image,
                            const std::string& written) {
  if (!IsMarked(image)) return WithoutSkip(image, written).value_or(image);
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
    if (!core::WalNumber(name)) continue;
    const std::string& log = written.at(name);
    const std::optional<size_t> end = EndBeforeLostAppend(image, log);
    stock[name] =
        is_newest && end ? log.substr(0, *end) : StockEquivalent(image, log);
    is_newest = is_newest && stock[name].empty();
  }
  return stock;
}

Shape ExpectAllRecoverable(const Files& images, const Files& written,
                           std::map<std::string, size_t> synced_bytes,
                           OlderPadding older_padding) {
  Shape shape = Shape::kPlain;
  bool bars_later_wals = false;
  for (const auto& [name, log] : written) {
    SCOPED_TRACE(name);
    const auto found = images.find(name);
    if (found == images.end() || found->second.empty()) {
      EXPECT_EQ(synced_bytes[name], 0U) << "the WAL is lost";
      continue;
    }
    const std::string& image = found->second;
    ExpectRecoverable(image, log, synced_bytes[name]);
    EXPECT_TRUE(!bars_later_wals ||
                (older_padding != OlderPadding::kNever && core::IsBlank(image)))
        << "an older WAL is padded";
    shape = IsMarked(image)           ? Shape::kMarked
            : WithoutSkip(image, log) ? Shape::kSkipped
                                      : Shape::kPlain;
    const bool may_stay = older_padding == OlderPadding::kIfWhole &&
                          shape == Shape::kMarked &&
                          CommonPrefix(image, log) == log.size();
    bars_later_wals |= shape != Shape::kPlain && !may_stay;
  }
  return shape;
}

void ExpectSyncedBytes(Files images, const Files& written,
                       const std::map<std::string, size_t>& synced_bytes) {
  for (const auto& [name, bytes] : synced_bytes) {
    const std::string& log = written.at(name);
    const std::string& image = images[name];
    EXPECT_GE(CommonPrefix(WithoutSkip(image, log).value_or(image), log), bytes)
        << "synced data is lost in " << name;
  }
}

void ExpectRecoverable(const std::string& image, const std::string& written,
                       size_t synced_bytes) {
  core::LogScan scan = Scan(image);
  const std::optional<std::string> unskipped = WithoutSkip(image, written);
  const size_t intact_bytes = CommonPrefix(unskipped.value_or(image), written);
  EXPECT_GE(intact_bytes, synced_bytes) << "synced data is lost";
  if (unskipped) {
    EXPECT_EQ(intact_bytes, unskipped->size()) << "a hole follows the skip";
    EXPECT_TRUE(scan.verdict == core::Verdict::kClean ||
                scan.verdict == core::Verdict::kTorn);
    EXPECT_EQ(scan.records, Scan(*unskipped).records);
    EXPECT_EQ(scan.ShownBytes(), image.size());
    return;
  }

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
