#ifndef PREWAL_ENV_CORE_REPORT_BOARD_H_
#define PREWAL_ENV_CORE_REPORT_BOARD_H_

#include <cstdint>
#include <string>

#include "env/core/os/process.h"
#include "env/core/report/stats_block.h"

// The board is where a process keeps its blocks of statistics so that others
// can read them: a memfd, which `prewal status` opens through /proc/PID/fd.
// If memfd_create fails or RLIMIT_FSIZE is too low, a process runs without one.

namespace prewal::core {

constexpr char kBoardName[] = "prewal-status";

// The reader may be of another release, so any change to a struct that lies on
// the board needs a new number here.
constexpr uint64_t kBoardLayout = 3;

// Enough for the closed directories that are remembered, and as many open ones.
constexpr size_t kBoardSlots = 2048;

// Every layout keeps the first two fields.
struct BoardHeader {
  uint64_t layout;
  char version[32];
  uint64_t used_slots;  // No slot beyond these was ever used.
  char warnings[2048];  // A line for each file that cannot be written.

  // What the writer's release means by each number of a reason.
  struct {
    char name[32];
    char explanation[224];
  } reasons[kMaxReasons];
};

struct Board {
  BoardHeader header;
  StatsBlock slots[kBoardSlots];  // One whose inode is 0 is free.
};

// Returns `block` if it lies on the board, and otherwise a copy of it that
// does. Without a board or a free slot it returns `block` too. It makes the
// board if there is none, or if the host has closed its descriptor.
StatsBlock* MoveToBoard(StatsBlock* block) PREWAL_REQUIRES(table_mutex);

// In a forked child, which is to make a board of its own.
void LeaveBoardToParent() PREWAL_REQUIRES(table_mutex);

// Shows why the log or metrics file at `path` cannot be written; with an empty
// `warning`, that it can. Returns whether that is a change.
bool SetWarning(const std::string& path, const std::string& warning);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_BOARD_H_
