#include "tests/simulation/disk_model.h"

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

DiskModel::DiskModel(const Files& durable) {
  for (const auto& [name, bytes] : durable) files_[name].durable = bytes;
}

void DiskModel::Apply(const DiskEvent& event) {
  File& file = files_[event.file];
  ++sequence_;
  if (event.kind == DiskEvent::kSyncBegin) {
    sequence_at_sync_begin_[event.value] = sequence_;
  } else if (event.kind == DiskEvent::kSyncEnd) {
    auto change = file.pending.begin();
    for (; change != file.pending.end() &&
           change->sequence < sequence_at_sync_begin_.at(event.value);
         ++change) {
      file.durable.resize(change->size_after);
      if (change->event.kind == DiskEvent::kWrite) {
        Overwrite(change->event.value, change->event.data, &file.durable);
      }
    }
    file.pending.erase(file.pending.begin(), change);
  } else {
    const uint64_t before = file.pending.empty()
                                ? file.durable.size()
                                : file.pending.back().size_after;
    const uint64_t after =
        event.kind == DiskEvent::kResize
            ? event.value
            : std::max<uint64_t>(before, event.value + event.data.size());
    file.pending.push_back({event, sequence_, before, after});
  }
}

Files DiskModel::Crash(std::mt19937_64* random) const {
  Files files;
  for (const auto& [name, file] : files_) files[name] = CrashFile(file, random);
  return files;
}

std::string DiskModel::CrashFile(const File& file, std::mt19937_64* random) {
  // The size is as it was after this many changes; an append may be part-way.
  const size_t sized = (*random)() % (file.pending.size() + 1);
  const Change* last = sized == 0 ? nullptr : &file.pending[sized - 1];
  uint64_t size = last == nullptr ? file.durable.size() : last->size_after;
  if (last != nullptr && last->event.kind == DiskEvent::kWrite &&
      size > last->size_before && (*random)() % 2 == 0) {
    size -= (*random)() % (size - last->size_before);
  }
  // Appends are ordered before the size that they set, not before a later one.
  size_t first_ordered = sized;
  while (first_ordered > 0 &&
         file.pending[first_ordered - 1].event.kind == DiskEvent::kWrite) {
    --first_ordered;
  }

  constexpr double kLossRates[] = {0, 0.001, 0.02, 0.3, 0.7, 1};
  std::bernoulli_distribution is_lost(
      kLossRates[(*random)() % std::size(kLossRates)]);
  std::unordered_map<uint64_t, bool> is_stale;  // Keeps an earlier version.
  std::string image = file.durable;
  for (size_t i = 0; i < file.pending.size(); ++i) {
    const Change& change = file.pending[i];
    if (change.event.kind == DiskEvent::kResize) {
      if (i < sized && change.size_after < change.size_before) {
        image.resize(change.size_after);
      }
      continue;
    }
    const bool is_ordered = i >= first_ordered && i < sized &&
                            change.size_after > change.size_before;
    std::string_view data = change.event.data;
    for (uint64_t offset = change.event.value; !data.empty();) {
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
