#ifndef PREWAL_ENV_CORE_LIVE_FED_FILES_H_
#define PREWAL_ENV_CORE_LIVE_FED_FILES_H_

#include <array>
#include <cstdint>
#include <vector>

#include "env/core/live/fresh_copy.h"
#include "env/core/os/io.h"

namespace prewal::core {

// A file that readers hold in the WAL's place. It gets each append, unsynced.
struct FedFile {
  enum class Kind {
    kNone,
    kFed,
    kPadded,  // The next append skips its tail.
    kMirror,  // For readers in this process, who all share it.
    kEnded,   // It gets nothing more.
  };

  Kind kind = Kind::kNone;
  int fd = -1;
  FileId id;
  uint64_t log_end = 0;   // How much of the log it has.
  uint64_t file_end = 0;  // Where in it the rest goes.
  uint64_t probed_nanos = 0;
  bool was_unread = false;  // At that probe.
};

// Whether nobody but `fd` has the file open, or can still open it. It misses an
// open that is under way. Only for a file that has lost the WAL's name: an
// opener that will not wait could be refused.
bool IsUnread(int fd);

// The fed files of one WAL. It holds no pointer, since processes share it; a
// child has only the descriptors that it inherited. Its owner serialises all
// calls.
class FedFiles {
 public:
  bool empty() const { return count() == 0; }

  // Whether it can take the file of one more move, and a mirror.
  bool has_room() const { return count() + 4 < files_.size(); }

  uint64_t total_bytes() const;

  // Takes over the descriptor. Without a free place it is closed.
  void Add(const FedFile& file);

  // Null if there is none. A mirror that is asked for is kept a while longer.
  const FedFile* FindMirror();

  // Brings each file up to `end`. One that fails is tried again at the next
  // call, and until then the result is its error.
  Errno Feed(const LogReader& read, uint64_t end);

  // Removes the files that two probes, seconds apart, have found unread. Their
  // descriptors are the caller's: closing one frees its blocks, which is slow.
  std::vector<FedFile> TakeUnread(uint64_t now_nanos);

  // In a child whose engine's descriptor is still that of a file left behind.
  void AdoptDescriptor(int fd, const FileId& id);

  // Closes this process's descriptors. Another process may go on feeding.
  void CloseDescriptors() const;

  void Clear();

 private:
  size_t count() const;

  std::array<FedFile, 8> files_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_FED_FILES_H_
