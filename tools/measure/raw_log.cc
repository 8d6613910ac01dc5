#include "tools/measure/raw_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "env/core/format/log_format.h"
#include "env/core/live/extend.h"
#include "env/core/wal_writer.h"
#include "tools/common/failure.h"

namespace prewal::bench {
namespace {

using core::kBlockBytes;
using core::kHeaderBytes;

// Puts headers into `bytes`, which are to be appended at `offset`, so that they
// pass for whole fragments. prewal checks only the first one's checksum.
void Frame(uint64_t offset, std::string* bytes) {
  for (size_t at = 0, length = 0; at < bytes->size(); at += length) {
    const size_t left_in_block = kBlockBytes - (offset + at) % kBlockBytes;
    length =
        std::min(left_in_block, std::max(bytes->size() - at, kHeaderBytes));
    bytes->resize(std::max(bytes->size(), at + length));
    if (length < kHeaderBytes) continue;
    const auto put = [&](size_t place, uint32_t value, size_t count) {
      for (size_t i = 0; i < count; ++i)
        (*bytes)[at + place + i] = static_cast<char>(value >> (8 * i));
    };
    put(4, length - kHeaderBytes, 2);
    put(6, 1, 1);
    if (offset + at == 0) put(0, core::ChecksumOf({bytes->data(), length}), 4);
  }
}

}  // namespace

Sample AppendToNewLog(const std::string& directory, const RawLoad& load,
                      Mode mode) {
  const auto open = [](const std::string& name, core::ScopedFd* file) {
    return file->Open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
  };
  std::unique_ptr<core::WalWriter> writer;
  std::string path;
  const std::shared_ptr<void> remover(nullptr,
                                      [&](void*) { unlink(path.c_str()); });
  int number = 0;
  const auto begin_wal = [&] {
    auto next = std::make_unique<core::WalWriter>();
    unlink(path.c_str());
    path = directory + "/" + std::to_string(++number) + ".log";
    tools::Check(core::WalWriter::Open(path, open, {{mode}}, next.get()),
                 "create", path);
    // As in RocksDB, a refusal of this is no error.
    if (mode != Mode::kSparse)
      static_cast<void>((*next)->Reserve(0, load.flush_bytes * load.commits));
    writer = std::move(next);
  };
  std::string record;
  const auto commit = [&] {
    core::LiveWal& wal = **writer;
    record.resize(load.flush_bytes, 'r');
    Frame(wal.end(), &record);
    std::string_view rest = record;
    tools::Check(wal.Append(&rest), "write", path);
    tools::Check(wal.Sync(load.sync), "sync", path);
  };
  begin_wal();
  for (int wals = 0; wals < load.earlier_wals; ++wals) {
    TimeEach(load.commits, commit);
    begin_wal();
  }
  // The start of a database's first WAL is no part of its steady state.
  if (load.earlier_wals == 0) TimeEach(load.commits / 4 + 1, commit);
  return TimeEach(load.commits, commit);
}

Sample Overwrite(const std::string& path, const RawLoad& load) {
  core::ScopedFd file;
  uint64_t zero_bytes = 0;
  tools::Check(file.Open(path, O_WRONLY | O_CREAT, 0600), "create", path);
  tools::Check(core::WriteZeros(file.get(), 0, load.flush_bytes * load.commits,
                                256 * core::kKiB, &zero_bytes),
               "extend", path);
  tools::Check(core::SyncFile(file.get(), load.sync), "sync", path);
  const std::string record(load.flush_bytes, 'r');
  return TimeEach(load.commits, [&] {
    size_t written_bytes = 0;
    tools::Check(
        core::WriteAt(file.get(), core::kOwnOffset, record, &written_bytes),
        "write", path);
    tools::Check(core::SyncFile(file.get(), load.sync), "sync", path);
  });
}

}  // namespace prewal::bench
