#ifndef PREWAL_ENV_CORE_WAL_READER_H_
#define PREWAL_ENV_CORE_WAL_READER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "env/core/os/io.h"

// A WAL as a stock file would look, whether it is live in this process, live in
// another, left padded by a crash, or plain. Nothing here changes a file,
// except that a live WAL with a skip moves before its size is told.

namespace prewal::core {

// Lowers the size to the log's if this process is writing the file and may pad
// it. If not, the file may have changed since `*status` was taken.
[[nodiscard]] Errno LimitIfLive(struct stat* status, bool* is_live);

// The size to show for the WAL at `path`.
[[nodiscard]] Errno ShownSize(const std::string& path, uint64_t* size_bytes);

// The same for one that is open as `fd`.
[[nodiscard]] Errno ShownSizeOf(int fd, const std::string& path,
                                uint64_t* size_bytes);

// Reads a WAL from its start. Not thread-safe.
class WalReader {
 public:
  // Leaves `*result` null if the file is missing or has nothing to hide: the
  // adapter then opens it as its engine would. A writer in another process
  // does not pad a file that was opened.
  [[nodiscard]] static Errno Open(const std::string& path,
                                  std::unique_ptr<WalReader>* result);

  virtual ~WalReader() = default;

  // A short read is not final: a later one sees what was written since.
  [[nodiscard]] Errno Read(size_t bytes, char* data, size_t* read_bytes);

  void Skip(uint64_t bytes) { offset_ += bytes; }

 private:
  virtual Errno ReadFrom(uint64_t offset, size_t bytes, char* data,
                         size_t* read_bytes) = 0;

  uint64_t offset_ = 0;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_WAL_READER_H_
