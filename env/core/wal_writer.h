#ifndef PREWAL_ENV_CORE_WAL_WRITER_H_
#define PREWAL_ENV_CORE_WAL_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "env/core/live/live_wal.h"

namespace prewal::core {

// An adapter's hold on a WAL that its engine writes. It closes the WAL when it
// goes.
class WalWriter {
 public:
  // Takes over `*file`, the descriptor that NewWal::Open gave with `new_wal`.
  // The file is empty or ends with a whole record. After an error it is still
  // the caller's.
  //
  // The first WAL of a directory announces prewal in the info log and, unless
  // its descriptor is borrowed, trims what a crash left there.
  [[nodiscard]] static Errno Adopt(ScopedFd* file, const std::string& path,
                                   NewWal new_wal,
                                   const LiveWal::Config& config,
                                   WalWriter* result);

  // NewWal::Open with `open`, and then Adopt.
  [[nodiscard]] static Errno Open(const std::string& path,
                                  const NewWal::Opener& open,
                                  const LiveWal::Config& config,
                                  WalWriter* result);

  WalWriter() = default;
  WalWriter(WalWriter&&) = default;
  ~WalWriter();

  LiveWal* operator->() const { return wal_.get(); }
  LiveWal& operator*() const { return *wal_; }

 private:
  std::shared_ptr<LiveWal> wal_;
};

// For a new WAL at `path` that the adapter leaves to its engine: seals the
// older ones, and reports `reason`.
[[nodiscard]] Errno ForwardNewWal(const std::string& path, Reason reason,
                                  const LogSink& sink);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_WAL_WRITER_H_
