#include "db_bench_ext/loads/raw_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "db_bench_ext/harness/errors.h"
#include "env/core/format/log_format.h"
#include "env/core/wal_writer.h"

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

Sample AppendToNewFile(const std::string& path, const RawLoad& load,
                       Mode mode) {
  const auto open = [](const std::string& name, core::ScopedFd* file) {
    return file->Open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
  };
  core::WalWriter writer;
  ThrowIfFailed(core::WalWriter::Open(path, open, {{mode}}, &writer), "create",
                path);
  unlink(path.c_str());
  // As in RocksDB, a refusal of this is no error.
  if (mode != Mode::kSparse)
    static_cast<void>(writer->Reserve(0, load.flush_bytes * load.commits));
  std::string record;
  const auto commit = [&] {
    record.resize(load.flush_bytes, 'r');
    Frame(writer->end(), &record);
    std::string_view rest = record;
    ThrowIfFailed(writer->Append(&rest), "write", path);
    ThrowIfFailed(writer->Sync(load.sync), "sync", path);
  };
  // The start of a long log is no part of its steady state.
  for (uint64_t i = 0; i <= load.commits / 4; ++i) commit();
  return TimeEach(load.commits, commit);
}

Sample Overwrite(const std::string& path, const RawLoad& load) {
  core::ScopedFd file;
  uint64_t zero_bytes = 0;
  ThrowIfFailed(file.Open(path, O_WRONLY | O_CREAT, 0600), "create", path);
  ThrowIfFailed(
      core::Extend(file.get(), core::Mechanism::kZeros, 0,
                   load.flush_bytes * load.commits + kBlockBytes, &zero_bytes),
      "extend", path);
  ThrowIfFailed(core::SyncFile(file.get(), load.sync), "sync", path);
  const std::string record(load.flush_bytes, 'r');
  return TimeEach(load.commits, [&] {
    size_t written_bytes = 0;
    ThrowIfFailed(
        core::WriteAt(file.get(), core::kOwnOffset, record, &written_bytes),
        "write", path);
    ThrowIfFailed(core::SyncFile(file.get(), load.sync), "sync", path);
  });
}

}  // namespace prewal::bench
