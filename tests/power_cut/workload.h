#ifndef PREWAL_TESTS_POWER_CUT_WORKLOAD_H_
#define PREWAL_TESTS_POWER_CUT_WORKLOAD_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace prewal::test {

enum class Accident {
  kPowerCut,
  kFailingDisk,    // Some writes get EIO, and later the power is cut.
  kKill,           // SIGKILL.
  kExit,           // A signal whose handler calls exit().
  kImmediateExit,  // One whose handler calls _exit().
};

// After any other, the kernel keeps every byte.
constexpr bool IsOfTheDisk(Accident accident) {
  return accident == Accident::kPowerCut || accident == Accident::kFailingDisk;
}

// A Put of a new key. Its index among the writes of a database gives the key.
struct Write {
  uint32_t value_bytes = 0;
  bool sync = false;
  bool was_recovered = false;  // It has survived an earlier accident.
  // Readings of a counter that all writers share. 0 for never.
  uint32_t began = 0;
  uint32_t acknowledged = 0;
};

constexpr uint32_t kMaxValueBytes = 64 << 10;

std::string KeyOf(size_t index);
// SIZE_MAX for anything that KeyOf does not return.
size_t IndexOf(std::string_view key);
// Differs from key to key, and has no byte below 32.
std::string_view ValueOf(size_t index, const Write& write);

// Something that happens as a write begins, while the others go on.
struct Event {
  enum class Kind {
    // Another process does these.
    kOpenWal,
    kHoldWal,  // Until the writer has ended.
    kOpenCurrent,
    // The writer does these.
    kPassTime,  // As much as a skipped WAL waits for its move at most.
    kSwitchWal,
    kSyncDirectory,  // Commits the journal, as any neighbour may.
    kCheckpoint,
  };

  bool IsOutsiders() const { return kind <= Kind::kOpenCurrent; }

  Kind kind = Kind::kOpenWal;
  size_t cue = SIZE_MAX;  // The write's index.
  // If set, the earlier writes finish first, and the others wait.
  bool is_alone = false;
};

// What one run of a writer does. The numbers are indices of writes.
struct Workload {
  static constexpr size_t kMaxWrites = 1000;
  static constexpr size_t kMaxEvents = 5;

  // The thread that a signal interrupts. A lone writer is the last of the four,
  // and so the one that is in the WAL's system calls.
  enum class Target { kIdleThread, kWriter, kLoneWriter };

  // Appends its writes to those that the database has had.
  static Workload Draw(std::mt19937_64& random, Accident accident,
                       bool is_rocksdb, std::vector<Write>* writes);

  std::string ToString() const;

  Accident accident = Accident::kPowerCut;
  char prewal_options[64] = "";
  uint64_t write_buffer_bytes = 0;
  bool allow_fallocate = true;
  bool syncs_apart = false;  // By RocksDB's SyncWAL, while others append.
  bool tracks_wals = false;  // In every way that this RocksDB has.

  // It switches its WALs on cue, often enough for one to be born padded.
  bool is_succession = false;
  bool delays_trim = false;  // Of the old WAL, in a switch at `accident_cue`.

  size_t first = 0;
  Event events[kMaxEvents];    // By rising cues. The unused ones come last.
  size_t fork_cue = SIZE_MAX;  // A child makes this write and all later ones.
  size_t accident_cue = 0;
  size_t farewell = 0;  // The last. Only a destructor makes it, if anything.

  bool is_struck_while_opening = false;  // In place of `accident_cue`.
  bool closes = false;  // If it outlives an accident of the disk.

  Target target = Target::kIdleThread;
  uint32_t signal_delay_nanos = 0;  // From the cue.
  // Whether exit() destroys the database after the engine's own statics, or
  // before them.
  bool is_destroyed_last = false;
  bool writes_farewell = false;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_WORKLOAD_H_
