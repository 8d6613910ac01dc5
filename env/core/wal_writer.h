#ifndef PREWAL_ENV_CORE_WAL_WRITER_H_
#define PREWAL_ENV_CORE_WAL_WRITER_H_

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "env/core/live/segment.h"
#include "env/core/os/io.h"
#include "env/core/report/log_sink.h"

namespace prewal::core {

// An adapter's handle on a WAL that its engine writes. Sync may overlap any
// call but Close; the others must not overlap each other.
class WalWriter {
 public:
  // Takes over `*file`, the only descriptor of the WAL at `path`, which is
  // empty or ends with a whole record; after an error it is still the caller's.
  // `fork_count` is forks_finished from before the file was opened.
  //
  // The first WAL of a directory announces prewal in the info log and, unless
  // its descriptor is borrowed, trims what a crash left there.
  [[nodiscard]] static Errno Adopt(ScopedFd* file, const std::string& path,
                                   uint64_t fork_count,
                                   const Segment::Config& config, LogSink sink,
                                   std::unique_ptr<WalWriter>* result);

  WalWriter(const WalWriter&) = delete;
  WalWriter& operator=(const WalWriter&) = delete;
  ~WalWriter();

  // Seals the older WALs of the directory.
  [[nodiscard]] Errno SealOlder();

  // Calls SealOlder before the first byte.
  [[nodiscard]] Errno Append(std::string_view data);

  [[nodiscard]] Errno Sync(SyncKind kind);
  [[nodiscard]] Errno Reserve(uint64_t offset, uint64_t bytes);
  [[nodiscard]] Errno Truncate(uint64_t size_bytes);

  // See Segment::Seal.
  [[nodiscard]] Errno Seal(Reason reason) {
    return Finish(segment_->Seal(reason));
  }

  // Further calls fail with EBADF, except Close, which does nothing.
  [[nodiscard]] Errno Close();

  // The end of the last append that succeeded.
  uint64_t size_bytes() const { return size_bytes_; }

  // The same with what a failed one has written.
  uint64_t end() const { return segment_->end(); }

  // For calls that change neither size nor data. -1 if there is none.
  int fd() const;

  const Volume& volume() const { return segment_->volume(); }

 private:
  WalWriter(std::shared_ptr<Segment> segment, LogSink sink, uint64_t fork_count)
      : segment_(std::move(segment)),
        sink_(std::move(sink)),
        fork_count_(fork_count),
        size_bytes_(segment_->end()) {}

  Errno Finish(Errno error);

  const std::shared_ptr<Segment> segment_;
  const LogSink sink_;
  const pid_t adopter_pid_ = getpid();
  std::atomic<uint64_t> fork_count_;  // When the metrics file was last kept.
  std::atomic<uint64_t> size_bytes_;
  std::atomic<bool> is_closed_{false};
};

// For a new WAL at `path` that the adapter leaves to its engine: seals the
// older ones, and reports `reason`.
[[nodiscard]] Errno ForwardNewWal(const std::string& path, Reason reason,
                                  const LogSink& sink);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_WAL_WRITER_H_
