#include "tests/power_cut/crashed_wal.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/power_cut/workload.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;
using core::kHeaderBytes;
using core::kSectorBytes;
using core::Role;

constexpr uint8_t kPredecessorType = 130;

// Removes a varint and as many bytes as it says, and returns those.
std::string_view TakeSlice(std::string_view* batch) {
  size_t bytes = 0;
  for (int shift = 0; !batch->empty() && shift < 32; shift += 7) {
    const auto digit = static_cast<uint8_t>(batch->front());
    batch->remove_prefix(1);
    bytes |= static_cast<size_t>(digit & 127) << shift;
    if (digit < 128) break;
  }
  const std::string_view slice = batch->substr(0, bytes);
  batch->remove_prefix(slice.size());
  return slice;
}

// A batch is a sequence number and a count, then a tag, key and value for each.
void AddWritesOf(std::string_view batch, std::vector<size_t>* writes,
                 std::vector<size_t>* value_bytes = nullptr) {
  batch.remove_prefix(std::min<size_t>(12, batch.size()));
  while (!batch.empty()) {
    batch.remove_prefix(1);
    const size_t index = IndexOf(TakeSlice(&batch));
    const std::string_view value = TakeSlice(&batch);
    if (index == SIZE_MAX) continue;
    writes->push_back(index);
    if (value_bytes != nullptr) value_bytes->push_back(value.size());
  }
}

std::string_view PayloadOf(std::string_view fragment) {
  return fragment.substr(
      kHeaderBytes, core::DecodeHeader(fragment).total_bytes - kHeaderBytes);
}

void ReadRecords(std::string_view log, CrashedWal* wal) {
  std::string_view last_payload;
  std::string last_record;
  std::string record;
  for (size_t at = 0; at + kHeaderBytes <= log.size();) {
    const core::FragmentHeader header = core::DecodeHeader(log.substr(at));
    const std::string_view payload = PayloadOf(log.substr(at));
    wal->stutters |= !payload.empty() && payload == last_payload;
    last_payload = payload;
    if (header.type == kPredecessorType) {
      // Its number comes first, and then its size.
      std::memcpy(&wal->predecessor_bytes, &payload.at(8), 8);
    } else {
      record += payload;
    }
    if (header.role() == Role::kWhole || header.role() == Role::kLast) {
      AddWritesOf(record, &wal->writes, &wal->value_bytes);
      wal->stutters |= record == last_record;
      last_record = std::exchange(record, "");
    }
    at += header.total_bytes;
    if (kBlockBytes - at % kBlockBytes < kHeaderBytes) {
      at = core::RoundUp(at, kBlockBytes);
    }
  }
}

// Of the record that starts `rest`, if all of its fragments check.
void AddWritesIfWhole(std::string_view rest, std::vector<size_t>* writes) {
  std::string record;
  for (bool is_first = true; core::StartsWithValidFragment(rest);
       is_first = false) {
    const core::FragmentHeader header = core::DecodeHeader(rest);
    record += PayloadOf(rest);
    if (header.role() == (is_first ? Role::kWhole : Role::kLast)) {
      AddWritesOf(record, writes);
    }
    if (header.role() != (is_first ? Role::kFirst : Role::kMiddle)) return;
    rest.remove_prefix(header.total_bytes);
  }
}

std::vector<size_t> WritesInDebris(std::string_view debris) {
  // A header's last byte, for a whole record or a first fragment. In no value.
  constexpr char kFirstTypes[] = "\1\2";
  std::vector<size_t> writes;
  for (size_t type_at = kHeaderBytes - 1;
       (type_at = debris.find_first_of(kFirstTypes, type_at)) !=
       std::string_view::npos;
       ++type_at) {
    AddWritesIfWhole(debris.substr(type_at + 1 - kHeaderBytes), &writes);
  }
  return writes;
}

std::optional<uint64_t> FindHole(std::string_view bytes, uint64_t from) {
  for (uint64_t at = from; at < bytes.size();) {
    const uint64_t sector_end = core::RoundUp(at + 1, kSectorBytes);
    if (core::IsBlank(bytes.substr(at, sector_end - at))) return at;
    at = sector_end;
  }
  return std::nullopt;
}

// Where a stretched record would begin if padding follows `end`, or else `end`.
uint64_t PassPadding(std::string_view bytes, uint64_t end) {
  const size_t data = bytes.find_first_not_of('\0', end);
  if (data == std::string_view::npos) return end;
  const uint64_t block = core::RoundDown(data, kBlockBytes);
  return block >= end + kBlockBytes ? block : end;
}

}  // namespace

CrashedWal::CrashedWal(std::string file_name, std::string_view bytes)
    : name(std::move(file_name)) {
  core::LogScanner scanner(core::WalNumber(name));
  for (size_t at = 0; at < bytes.size(); at += kBlockBytes) {
    scanner.AddBlock(bytes.substr(at, kBlockBytes));
  }
  scan = scanner.Finish();
  ReadRecords(bytes.substr(0, scan.record_end), this);
  stranded = WritesInDebris(bytes.substr(scan.fragment_end));
  hole_offset = FindHole(bytes, PassPadding(bytes, scan.fragment_end));
}

std::string CrashedWal::ToString() const {
  return name + (scan.marked ? ": marked, " : ": plain, ") +
         std::to_string(scan.file_bytes) + " bytes, " +
         std::to_string(writes.size()) + " writes and " +
         std::to_string(scan.skips) + " skips up to " +
         std::to_string(scan.record_end) + ", good up to " +
         std::to_string(scan.fragment_end) + ", data up to " +
         std::to_string(scan.data_end);
}

}  // namespace prewal::test
