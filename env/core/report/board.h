#ifndef PREWAL_ENV_CORE_REPORT_BOARD_H_
#define PREWAL_ENV_CORE_REPORT_BOARD_H_

#include <atomic>
#include <cstdint>
#include <string>

#include "env/core/os/io.h"
#include "env/core/os/process.h"
#include "env/core/policy/policy.h"

// What a process shows to `prewal status`: a memfd, which that reads through
// /proc/PID/fd. The two may be of different releases, so any change to these
// structs needs a new kBoardLayout. Nothing here is read to decide anything.
// If memfd_create fails or RLIMIT_FSIZE is too low, a process runs without one.

namespace prewal::core {

constexpr char kBoardName[] = "prewal-status";
constexpr uint64_t kBoardLayout = 2;

// Enough for the closed directories that are remembered, and as many open ones.
constexpr size_t kBoardSlots = 2048;
constexpr size_t kRecentSyncs = 128;

// Eight buckets to each doubling of the duration, up to a minute.
constexpr size_t kSyncBuckets = 192;
constexpr uint64_t LowestMicrosOf(size_t bucket) {
  return bucket < 8 ? bucket : (8 + bucket % 8) << (bucket / 8 - 1);
}

struct BoardSyncs {
  std::atomic<uint64_t> count;
  std::atomic<uint64_t> last_nanos;            // CLOCK_MONOTONIC.
  std::atomic<uint32_t> micros[kRecentSyncs];  // Sync n is at n % kRecentSyncs.
  std::atomic<uint32_t> buckets[kSyncBuckets];  // They wrap around.
};

struct BoardState {
  uint64_t device;  // Of the directory.
  uint64_t inode;
  uint64_t changed_nanos;
  char reason[32];  // Empty while pre-sizing.
  char explanation[384];
};

struct BoardSlot {
  std::atomic<uint64_t>
      revision;  // 0 if it is free; odd while `state` changes.
  BoardState state;
  BoardSyncs presized;
  BoardSyncs plain;
};

// Later layouts keep the first two fields.
struct BoardHeader {
  uint64_t layout;
  char version[32];
  uint64_t used_slots;  // No slot beyond these was ever used.
  char troubles[2048];  // A line for each file that cannot be written.
};

struct Board {
  BoardHeader header;
  BoardSlot slots[kBoardSlots];
};

// One directory's place on the board. Without one, as in a forked child, it
// does nothing.
class BoardEntry {
 public:
  BoardEntry() = default;
  BoardEntry(const BoardEntry&) = delete;
  ~BoardEntry();

  // Takes a place if it has none. Makes the board if there is none, or if the
  // host has closed its descriptor.
  void Attach(const FileId& directory) PREWAL_REQUIRES(table_mutex);

  void Show(const char* reason, const std::string& explanation)
      PREWAL_REQUIRES(table_mutex);

  // Takes no lock and makes no system call.
  void AddSync(const SyncRecord& sync);

 private:
  BoardSlot* Slot() const;

  std::atomic<BoardSlot*> slot_{nullptr};
  FileId directory_ PREWAL_GUARDED_BY(table_mutex);
};

// Shows why the log or metrics file at `path` cannot be written; with an empty
// `trouble`, that it can. Returns whether that is news.
bool ShowTrouble(const std::string& path, const std::string& trouble);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_BOARD_H_
