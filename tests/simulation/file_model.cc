#include "tests/simulation/file_model.h"

#include <algorithm>
#include <unordered_map>

namespace prewal::test {
namespace {

constexpr uint64_t kSectorBytes = 512;

void Overwrite(uint64_t offset, std::string_view data, std::string* file) {
  file->resize(std::max<uint64_t>(file->size(), offset + data.size()));
  file->replace(offset, data.size(), data);
}

}  // namespace

uint64_t FileModel::SizeBytes() const {
  return pending_.empty() ? durable_.size() : pending_.back().size_after;
}

void FileModel::Write(uint64_t sequence, uint64_t offset,
                      const std::string& data) {
  const uint64_t size_after =
      std::max<uint64_t>(SizeBytes(), offset + data.size());
  pending_.push_back({sequence, SizeBytes(), size_after, true, offset, data});
}

void FileModel::Resize(uint64_t sequence, uint64_t size_bytes) {
  pending_.push_back({sequence, SizeBytes(), size_bytes});
}

void FileModel::SyncBefore(uint64_t sequence) {
  auto change = pending_.begin();
  for (; change != pending_.end() && change->sequence < sequence; ++change) {
    durable_.resize(change->size_after);
    if (change->is_write) Overwrite(change->offset, change->data, &durable_);
  }
  pending_.erase(pending_.begin(), change);
}

std::string FileModel::Crash(std::mt19937_64* random) const {
  // The size is as it was after this many changes; an append may be part-way.
  const size_t sized = (*random)() % (pending_.size() + 1);
  const Change* last = sized == 0 ? nullptr : &pending_[sized - 1];
  uint64_t size = last == nullptr ? durable_.size() : last->size_after;
  if (last != nullptr && last->is_write && size > last->size_before &&
      (*random)() % 2 == 0) {
    size -= (*random)() % (size - last->size_before);
  }
  // Appends are ordered before the size that they set, not before a later one.
  size_t first_ordered = sized;
  while (first_ordered > 0 && pending_[first_ordered - 1].is_write) {
    --first_ordered;
  }

  constexpr double kLossRates[] = {0, 0.001, 0.02, 0.3, 0.7, 1};
  std::bernoulli_distribution is_lost(
      kLossRates[(*random)() % std::size(kLossRates)]);
  std::unordered_map<uint64_t, bool> is_stale;  // Keeps an earlier version.
  std::string image = durable_;
  for (size_t i = 0; i < pending_.size(); ++i) {
    const Change& change = pending_[i];
    if (!change.is_write) {
      if (i < sized && change.size_after < change.size_before) {
        image.resize(change.size_after);
      }
      continue;
    }
    const bool is_ordered = i >= first_ordered && i < sized &&
                            change.size_after > change.size_before;
    std::string_view data = change.data;
    for (uint64_t offset = change.offset; !data.empty();) {
      const auto part = data.substr(0, kSectorBytes - offset % kSectorBytes);
      bool& stale = is_stale[offset / kSectorBytes];
      stale = !is_ordered && (stale || is_lost(*random));
      if (!stale) Overwrite(offset, part, &image);
      offset += part.size();
      data.remove_prefix(part.size());
    }
  }
  image.resize(size);
  return image;
}

}  // namespace prewal::test
