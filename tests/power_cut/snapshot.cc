#include "tests/power_cut/snapshot.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "env/core/format/log_format.h"

namespace prewal::test {
namespace {

std::string BytesOf(const std::filesystem::path& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size())) {
    throw std::runtime_error("cannot read " + path.string());
  }
  return bytes;
}

}  // namespace

Snapshot::Snapshot(const std::string& directory) {
  for (const std::filesystem::path path : WalsIn(directory)) {
    wals_.push_back({path.filename(), BytesOf(path)});
  }
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    const bool is_info_log = name.rfind("LOG", 0) == 0;
    if (is_info_log || core::WalNumber(name)) continue;
    WriteFile(scratch_ / name, BytesOf(entry.path()));
    shared_names_.push_back(name);
  }
}

std::string Snapshot::NewCopy() {
  const std::filesystem::path copy = scratch_ / std::to_string(++copies_);
  std::filesystem::create_directory(copy);
  for (const std::string& name : shared_names_) {
    std::filesystem::create_hard_link(scratch_ / name, copy / name);
  }
  for (const Wal& wal : wals_) {
    WriteFile(copy / wal.name,
              {wal.bytes.data(), core::LengthWithoutTrailingZeros(wal.bytes)});
    std::filesystem::resize_file(copy / wal.name, wal.bytes.size());
  }
  return copy;
}

bool Snapshot::Matches(const std::string& copy) const {
  return std::all_of(wals_.begin(), wals_.end(), [&](const Wal& wal) {
    return BytesOf(copy + "/" + wal.name) == wal.bytes;
  });
}

}  // namespace prewal::test
