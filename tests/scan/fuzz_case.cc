#include "tests/scan/fuzz_case.h"

#include <utility>

#include "tests/scan/scan_bytes.h"
#include "tests/support/log_builder.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;
using core::kSectorBytes;
using Harm = FuzzCase::Harm;

constexpr uint64_t kLogBytesBudget = 3 * kBlockBytes;
constexpr int kMaxDamages = 6;

class Recipe {
 public:
  explicit Recipe(std::string_view bytes) : bytes_(bytes) {}

  bool empty() const { return bytes_.empty(); }

  std::string_view Bytes(size_t count) {
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(taken.size());
    return taken;
  }

  // 0 once the recipe is used up.
  uint64_t Below(uint64_t limit) {
    uint64_t value = 0;
    for (const char byte : Bytes(limit <= 256 ? 1 : 2)) {
      value = value << 8 | static_cast<uint8_t>(byte);
    }
    return value % limit;
  }

 private:
  std::string_view bytes_;
};

void AddRecords(Recipe* recipe, FuzzCase* result) {
  LogBuilder log(result->log_number);
  const int recyclable = result->log_number ? 1 : 0;
  if (recipe->Below(4) == 1) {
    log.AddUnsplit(9, "zstd");
    result->records.push_back({log.size(), true});
  }
  for (uint64_t left = recipe->Below(12);
       left > 0 && log.size() < kLogBytesBudget; --left) {
    const uint64_t kind = recipe->Below(5);
    const uint64_t small = recipe->Below(64);
    const bool has_room = kBlockBytes - log.size() % kBlockBytes >= small + 11;
    if (kind == 0) {
      log.AddUnsplit((small % 2 == 0 ? 10 : 130) + recyclable,
                     std::string(small, 'm'));
    } else if (kind == 1 && has_room) {
      log.FillBlockUpTo(small);
    } else if (kind == 2) {
      log.Add(std::string(recipe->Below(2 * kBlockBytes), small % 2 * 'x'));
    } else {
      log.Add(recipe->Bytes(small % 16));
    }
    result->records.push_back({log.size(), kind == 0});
  }
  result->log = log.bytes();
}

// Before the record that `choice` picks, if one can be stretched from there.
void AddSkip(uint64_t choice, FuzzCase* result) {
  std::vector<FuzzCase::Record>& records = result->records;
  const size_t index = choice % (records.size() + 1);
  const uint64_t offset = index == 0 ? 0 : records[index - 1].end;
  const auto stretched = core::Stretch(offset, result->log.substr(offset));
  if (!stretched) return;
  size_t last = index;
  for (; records[last].end < offset + stretched->replaced_bytes; ++last) {
    // No engine writes a record that is too short to be stretched.
    if (!records[last].is_metadata) return;
  }
  const uint64_t stock_bytes = result->log.size();
  result->log = Skipped(result->log, offset);
  result->skips = 1;
  // Nothing behind the zeros counts until the stretched record is whole.
  const uint64_t stretched_end = records[last].end;
  for (size_t i = index; i < records.size(); ++i) {
    records[i].end = std::max(records[i].end, stretched_end) +
                     result->log.size() - stock_bytes;
  }
}

uint64_t PickRecordEnd(Recipe* recipe, const FuzzCase& result) {
  const uint64_t index = recipe->Below(result.records.size() + 1);
  return index == 0 ? 0 : result.records[index - 1].end;
}

// Near the end of a record, a sector or a block, and at most the file's size.
uint64_t PickOffset(Recipe* recipe, const FuzzCase& result) {
  const uint64_t kind = recipe->Below(3);
  const uint64_t anchor = kind == 0   ? PickRecordEnd(recipe, result)
                          : kind == 1 ? recipe->Below(256) * kSectorBytes
                                      : recipe->Below(12) * kBlockBytes;
  const uint64_t offset = std::max<uint64_t>(anchor + recipe->Below(64), 32);
  return std::min<uint64_t>(offset - 32, result.file.size());
}

void Overwrite(uint64_t offset, std::string_view bytes, std::string* file) {
  file->resize(std::max<uint64_t>(file->size(), offset + bytes.size()));
  file->replace(offset, bytes.size(), bytes);
}

Harm Damage(Recipe* recipe, bool padded, FuzzCase* result) {
  std::string& file = result->file;
  const uint64_t kind = recipe->Below(7);
  const uint64_t offset = PickOffset(recipe, *result);
  if (kind == 0) {
    file.resize(offset);
    return Harm::kCrash;
  }
  if (kind <= 2) {
    const uint64_t from = kind == 1 ? core::RoundDown(offset, kSectorBytes)
                                    : PickRecordEnd(recipe, *result);
    LoseSectorFrom(from, &file);
    // A few lost bytes at a block's end are the very bytes of legal padding.
    const bool mimics_padding = from % kBlockBytes > kBlockBytes - 75;
    return padded && !mimics_padding ? Harm::kCrash : Harm::kAnything;
  }
  if (kind == 3) {
    Overwrite(offset, recipe->Bytes(recipe->Below(16)), &file);
  } else if (kind == 4) {
    // A fragment that checks, of any type and any log.
    LogBuilder other(recipe->Below(9));
    Overwrite(offset, other.AddUnsplit(recipe->Below(256), "forged"), &file);
  } else if (kind == 5 && offset < file.size()) {
    file[offset] ^= 1 << recipe->Below(8);
  } else if (recipe->Below(256) == 255 && file.size() < core::kMiB) {
    Overwrite(offset + core::kMaxUnsyncedBytes - 1, "x", &file);
  }
  return Harm::kAnything;
}

}  // namespace

FuzzCase BuildFuzzCase(std::string_view recipe_bytes) {
  Recipe recipe(recipe_bytes);
  FuzzCase result;
  if (recipe.Below(2) == 1) result.log_number = 7;
  const bool padded = recipe.Below(2) == 1;
  const uint64_t shape = recipe.Below(256);
  result.piece_bytes = 1 + shape % 16;
  AddRecords(&recipe, &result);
  if (shape >= 128) AddSkip(shape / 16, &result);
  result.file = result.log;
  for (int count = 0; count < kMaxDamages && !recipe.empty(); ++count) {
    result.harm = std::max(result.harm, Damage(&recipe, padded, &result));
  }
  if (padded) result.file = Padded(std::move(result.file));
  return result;
}

}  // namespace prewal::test
