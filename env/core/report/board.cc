#include "env/core/report/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "env/core/os/io.h"
#include "prewal/version.h"

namespace prewal::core {
namespace {

// Linux's values, which older C libraries do not name.
constexpr unsigned kMemfdFlags = 3;  // MFD_CLOEXEC | MFD_ALLOW_SEALING
constexpr unsigned kMemfdNoExecSeal = 8;
constexpr int kAddSeals = 1033;
constexpr int kSealSize = 6;  // F_SEAL_SHRINK | F_SEAL_GROW
constexpr int kPopulateWrite = 23;

// A board is never unmapped, since a sync takes no lock to use its block.
Board* board PREWAL_GUARDED_BY(table_mutex) = nullptr;
int board_fd PREWAL_GUARDED_BY(table_mutex) = -1;
FileId board_id PREWAL_GUARDED_BY(table_mutex);

// The host may have closed the descriptor, and reused its number.
bool IsBoardOpen() PREWAL_REQUIRES(table_mutex) {
  struct stat status {};
  return board != nullptr && fstat(board_fd, &status) == 0 &&
         IdOf(status) == board_id;
}

template <size_t kBytes>
void CopyText(std::string_view text, char (&field)[kBytes]) {
  field[text.copy(field, kBytes - 1)] = '\0';
}

std::map<std::string, std::string>& WarningsByPath()
    PREWAL_REQUIRES(table_mutex) {
  static auto* const warnings = new std::map<std::string, std::string>;
  return *warnings;
}

void ShowWarnings() PREWAL_REQUIRES(table_mutex) {
  std::string lines;
  for (const auto& [path, warning] : WarningsByPath()) lines += warning + '\n';
  if (board != nullptr) CopyText(lines, board->header.warnings);
}

// Allocates the pages up to so many slots. Where memory is not overcommitted, a
// first touch could raise SIGBUS instead.
bool Populate(void* start, size_t slots) {
  return madvise(start, sizeof(BoardHeader) + slots * sizeof(StatsBlock),
                 kPopulateWrite) == 0 ||
         errno == EINVAL;
}

// The number lies above the standard streams, which a daemon may have closed
// and still write to.
int NewMemfd() {
  long fd =
      syscall(SYS_memfd_create, kBoardName, kMemfdFlags | kMemfdNoExecSeal);
  if (fd < 0) fd = syscall(SYS_memfd_create, kBoardName, kMemfdFlags);
  if (fd < 0 || fd > STDERR_FILENO) return static_cast<int>(fd);
  const ScopedFd low(static_cast<int>(fd));
  return fcntl(low.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

bool MakeBoard() PREWAL_REQUIRES(table_mutex) {
  if (CheckSizeLimit(sizeof(Board)) != 0) return false;
  ScopedFd file(NewMemfd());
  struct stat status {};
  if (file.get() < 0 || ftruncate(file.get(), sizeof(Board)) != 0 ||
      fcntl(file.get(), kAddSeals, kSealSize) != 0 ||
      fstat(file.get(), &status) != 0) {
    return false;
  }
  void* start = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED,
                     file.get(), 0);
  if (start == MAP_FAILED) return false;
  if (!Populate(start, 0)) {
    munmap(start, sizeof(Board));
    return false;
  }
  board = static_cast<Board*>(start);
  board_id = IdOf(status);
  board_fd = file.Release();
  CopyText(PREWAL_VERSION, board->header.version);
  for (int i = 0; i < kReasonCount; ++i) {
    const ReasonInfo info = Describe(static_cast<Reason>(i));
    CopyText(info.name, board->header.reasons[i].name);
    CopyText(info.explanation, board->header.reasons[i].explanation);
  }
  board->header.layout = kBoardLayout;
  ShowWarnings();
  return true;
}

}  // namespace

StatsBlock* MoveToBoard(StatsBlock* block) {
  if (block->inode == 0 || (!IsBoardOpen() && !MakeBoard())) return block;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(board);
  if (offset < sizeof(Board)) return block;
  const size_t used = std::min<size_t>(board->header.used_slots, kBoardSlots);
  size_t index = 0;
  while (index < used && board->slots[index].inode != 0) ++index;
  if (index == kBoardSlots || !Populate(board, index + 1)) return block;
  board->slots[index] = *block;
  board->header.used_slots = std::max(used, index + 1);
  return &board->slots[index];
}

void LeaveBoardToParent() {
  if (IsBoardOpen()) close(board_fd);
  board = nullptr;
}

bool SetWarning(const std::string& path, const std::string& warning) {
  const MutexLock lock(&table_mutex);
  const bool is_change =
      std::exchange(WarningsByPath()[path], warning) != warning;
  if (warning.empty()) WarningsByPath().erase(path);
  if (is_change) ShowWarnings();
  return is_change;
}

}  // namespace prewal::core
