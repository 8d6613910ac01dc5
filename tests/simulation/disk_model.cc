#include "tests/simulation/disk_model.h"

#include <algorithm>

#include "env/core/format/log_format.h"

namespace prewal::test {

DiskModel::DiskModel(const Files& durable) {
  for (const auto& [name, bytes] : durable) {
    const auto file = std::make_shared<File>(File{FileModel(bytes)});
    SetName(name, file, Commit::kDirectorySync);
    names_[name] = {{file}};
  }
}

DiskModel::FilePointer DiskModel::FileNamed(const std::string& name) const {
  const auto entries = names_.find(name);
  return entries == names_.end() ? nullptr : entries->second.back().file;
}

void DiskModel::SetName(const std::string& name, const FilePointer& file,
                        Commit commit) {
  std::vector<Entry>& entries = names_.try_emplace(name, 1).first->second;
  if (entries.back().file) --entries.back().file->links;
  entries.push_back({file, sequence_, commit});
  if (!file) return;
  ++file->links;
  file->was_wal = file->was_wal || core::WalNumber(name);
}

void DiskModel::Apply(const DiskEvent& event) {
  FilePointer& file = files_[event.file];
  const FilePointer named = FileNamed(event.name);
  const FilePointer replaced = FileNamed(event.new_name);
  ++sequence_;
  switch (event.kind) {
    case DiskEvent::kOpen:
      file = named ? named : std::make_shared<File>();
      if (event.name.empty()) {
        file->has_durable_link = false;
      } else if (!named) {
        SetName(event.name, file, Commit::kDataSync);
      }
      break;
    case DiskEvent::kLink:
      file->linked_sequence = sequence_;
      SetName(event.name, file, Commit::kFullSync);
      break;
    case DiskEvent::kRename:
      SetName(event.new_name, named,
              replaced && event.value == 0 ? Commit::kDirectorySync
                                           : Commit::kFullSync);
      SetName(event.name, nullptr, Commit::kDirectorySync);
      break;
    case DiskEvent::kExchange:
      SetName(event.new_name, named, Commit::kDirectorySync);
      SetName(event.name, replaced, Commit::kDirectorySync);
      break;
    case DiskEvent::kUnlink:
      SetName(event.name, nullptr, Commit::kDirectorySync);
      break;
    case DiskEvent::kWrite:
      file->content.Write(sequence_, event.value, event.data);
      file->has_data = file->has_data || !core::IsBlank(event.data);
      break;
    case DiskEvent::kResize:
      file->content.Resize(sequence_, event.value);
      break;
    case DiskEvent::kSyncBegin:
      sequence_at_sync_begin_[event.value] = sequence_;
      break;
    case DiskEvent::kDataSyncEnd:
    case DiskEvent::kFullSyncEnd:
      EndSync(event);
      break;
    case DiskEvent::kSyncFailure:
      if (file && !file->content.is_durable() &&
          (file->was_wal || file->has_data)) {
        (file->was_wal ? has_failed_wal_sync_ : file->is_spoiled) = true;
      }
      break;
  }
}

void DiskModel::EndSync(const DiskEvent& event) {
  const uint64_t begin = sequence_at_sync_begin_.at(event.value);
  const FilePointer& file = files_[event.file];
  const bool is_full = event.kind == DiskEvent::kFullSyncEnd;
  const Commit reach = is_full ? Commit::kFullSync : Commit::kDataSync;
  if (file) {
    file->content.SyncBefore(begin);
    if (is_full && file->links > 0 && file->linked_sequence < begin) {
      file->has_durable_link = true;
    }
  }
  for (auto& [name, entries] : names_) {
    auto entry = entries.end() - 1;
    while (entry != entries.begin() && entry->sequence > begin) --entry;
    if (!file || (entry->file == file && entry->commit <= reach)) {
      entries.erase(entries.begin(), entry);
    }
  }
}

Files DiskModel::Crash(std::mt19937_64* random) const {
  Files files;
  for (const auto& [name, entries] : names_) {
    const FilePointer& file = entries[(*random)() % entries.size()].file;
    if (!file) continue;
    const bool is_safe =
        file->links > 0 && file->has_durable_link && !file->is_spoiled;
    if (is_safe || (*random)() % 4 == 0) {
      files[name] = file->content.Crash(random);
    }
  }
  return files;
}

bool DiskModel::HasUnsyncedNames() const {
  return std::any_of(names_.begin(), names_.end(), [](const auto& name) {
    return core::WalNumber(name.first) && name.second.size() > 1;
  });
}

}  // namespace prewal::test
