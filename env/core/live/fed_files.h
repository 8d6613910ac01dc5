#ifndef PREWAL_ENV_CORE_LIVE_FED_FILES_H_
#define PREWAL_ENV_CORE_LIVE_FED_FILES_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "env/core/live/fresh_copy.h"
#include "env/core/os/io.h"

namespace prewal::core {

// A file that readers hold in the WAL's place. It gets each append, unsynced.
struct FedFile {
  enum class Kind {
    kNone,
    kFed,
    kPadded,  // The next append skips its padding.
    kMirror,  // For readers in this process, who all share it.
    kEnded,   // It gets nothing more.
  };

  Kind kind = Kind::kNone;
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

// The fed files of one WAL. Processes share the table, and each has its own
// descriptors: a child feeds the files that it has inherited. Its owner
// serialises all calls.
class FedFiles {
 public:
  using Table = std::array<FedFile, 8>;

  explicit FedFiles(Table* table) : table_(*table) {}

  bool empty() const { return count() == 0; }

  // Whether it can take the files of a few more moves, and a mirror.
  bool has_room() const { return count() < table_.size() / 2; }

  uint64_t total_bytes() const;

  // Without a free place, `held` is closed.
  void Add(const FedFile& file, UnnamedFile held);

  // Its descriptor, or -1. A mirror that is asked for is kept a while longer.
  int FindMirror();

  // Brings each file up to `end`. An append gives its `last_bytes`, and passes
  // over the files that nobody seems to hold. A file that fails is tried again
  // at the next call, and until then its error is the result.
  Errno Feed(const LogReader& read, uint64_t end, std::string_view last_bytes);

  // Removes the files that two probes, seconds apart, have found unread. The
  // caller closes them: that frees their blocks, which is slow.
  std::vector<UnnamedFile> TakeUnread(uint64_t now_nanos);

  // In a child whose engine's descriptor is still that of a file left behind.
  void Adopt(UnnamedFile held);

  // Closes this process's descriptors. Another process may go on feeding.
  void CloseDescriptors() { held_ = {}; }

  void Clear();

 private:
  size_t count() const;

  // This process's descriptor of that file, checked just now; else -1.
  int DescriptorOf(size_t index) const;

  Table& table_;
  std::array<UnnamedFile, std::tuple_size_v<Table>> held_;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_FED_FILES_H_
