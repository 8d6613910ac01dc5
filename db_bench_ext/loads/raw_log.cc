#include "db_bench_ext/loads/raw_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "db_bench_ext/harness/errors.h"
#include "env/core/format/log_format.h"

namespace prewal::bench {
namespace {

class RawLog {
 public:
  RawLog(const std::string& path, const RawLoad& load, int flags)
      : path_(path), load_(load), record_(load.flush_bytes, 'r') {
    ThrowIfFailed(file_.Open(path, O_WRONLY | O_CREAT | flags, 0600), "create",
                  path);
  }

  int fd() const { return file_.get(); }
  uint64_t end() const { return end_; }

  // Leaves room for data up to `end`.
  void Extend(core::Mechanism mechanism, uint64_t end) {
    uint64_t zero_bytes = 0;
    ThrowIfFailed(core::Extend(fd(), mechanism, room_end_,
                               end + core::kBlockBytes, &zero_bytes),
                  "extend", path_);
    room_end_ = end;
  }
  uint64_t room_end() const { return room_end_; }

  void Sync() {
    ThrowIfFailed(core::SyncFile(fd(), load_.sync), "sync", path_);
  }

  void Commit() {
    size_t written_bytes = 0;
    ThrowIfFailed(core::WriteAt(fd(), end_, record_, &written_bytes), "write",
                  path_);
    end_ += written_bytes;
    Sync();
  }

 private:
  std::string path_;
  RawLoad load_;
  std::string record_;
  core::ScopedFd file_;
  uint64_t end_ = 0;
  uint64_t room_end_ = 0;
};

}  // namespace

Sample AppendToNewFile(const std::string& path, const RawLoad& load,
                       std::optional<core::Mechanism> mechanism) {
  constexpr uint64_t kStepBytes = 256 * core::kKiB;
  RawLog log(path, load, O_EXCL);
  unlink(path.c_str());
  // As in RocksDB, a refusal of this is no error.
  if (mechanism != core::Mechanism::kSparse) {
    static_cast<void>(
        core::Reserve(log.fd(), 0, load.flush_bytes * load.commits));
  }
  // The first step of a long log is no part of its steady state.
  if (mechanism) log.Extend(*mechanism, kStepBytes);
  log.Sync();
  return TimeEach(load.commits, [&] {
    const uint64_t needed_end = log.end() + load.flush_bytes;
    if (mechanism && needed_end > log.room_end()) {
      log.Extend(*mechanism, core::RoundUp(needed_end, kStepBytes));
    }
    log.Commit();
  });
}

Sample Overwrite(const std::string& path, const RawLoad& load) {
  RawLog log(path, load, 0);
  log.Extend(core::Mechanism::kZeros, load.flush_bytes * load.commits);
  log.Sync();
  return TimeEach(load.commits, [&] { log.Commit(); });
}

}  // namespace prewal::bench
