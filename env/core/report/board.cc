#include "env/core/report/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "env/core/os/kernel.h"
#include "prewal/version.h"

namespace prewal::core {
namespace {

// Linux's values, which older C libraries do not name.
constexpr unsigned kMemfdFlags = 3;  // MFD_CLOEXEC | MFD_ALLOW_SEALING
constexpr unsigned kMemfdNoExecSeal = 8;
constexpr int kAddSeals = 1033;
constexpr int kSealSize = 6;  // F_SEAL_SHRINK | F_SEAL_GROW
constexpr int kWipeOnFork = 18;
constexpr int kPopulateWrite = 23;

// It lies in memory that is blank in a child, even in one that ran no fork
// handler. A board is never unmapped, since commits take no lock to use it.
std::atomic<std::atomic<Board*>*> board_pointer{nullptr};
int board_fd = -1;
FileId board_id;

Board* CurrentBoard() {
  const std::atomic<Board*>* pointer = board_pointer;
  return pointer != nullptr ? pointer->load() : nullptr;
}

bool IsBoardOpen() {
  struct stat status {};
  return board_fd >= 0 && fstat(board_fd, &status) == 0 &&
         IdOf(status) == board_id;
}

void LeaveBoardToParent() {
  if (board_pointer == nullptr) return;
  const int saved_errno = errno;
  const InsideCore inside;
  *board_pointer = nullptr;
  if (IsBoardOpen()) close(board_fd);
  board_fd = -1;
  errno = saved_errno;
}

__attribute__((constructor)) void InstallBoardForkHandler() {
  pthread_atfork(nullptr, nullptr, LeaveBoardToParent);
}

template <size_t kBytes>
void CopyText(std::string_view text, char (&field)[kBytes]) {
  field[text.copy(field, kBytes - 1)] = '\0';
}

std::map<std::string, std::string>& Troubles() PREWAL_REQUIRES(table_mutex) {
  static auto* const troubles = new std::map<std::string, std::string>;
  return *troubles;
}

void CopyTroubles(Board* board) PREWAL_REQUIRES(table_mutex) {
  std::string lines;
  for (const auto& [path, trouble] : Troubles()) lines += trouble + '\n';
  if (board != nullptr) CopyText(lines, board->header.troubles);
}

// Where memory is not overcommitted, a first touch could raise SIGBUS instead.
bool Populate(Board* board, size_t slots) {
  return madvise(board, sizeof(BoardHeader) + slots * sizeof(BoardSlot),
                 kPopulateWrite) == 0 ||
         errno == EINVAL;
}

// Above the standard streams, which a daemon may have closed and still use.
int NewMemfd() {
  long fd =
      syscall(SYS_memfd_create, kBoardName, kMemfdFlags | kMemfdNoExecSeal);
  if (fd < 0) fd = syscall(SYS_memfd_create, kBoardName, kMemfdFlags);
  if (fd < 0 || fd > STDERR_FILENO) return static_cast<int>(fd);
  const ScopedFd low(static_cast<int>(fd));
  return fcntl(low.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

void MakeBoard() PREWAL_REQUIRES(table_mutex) {
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  if (board_pointer == nullptr) {
    void* page = mmap(nullptr, 1, kAccess, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return;
    madvise(page, 1, kWipeOnFork);
    board_pointer = static_cast<std::atomic<Board*>*>(page);
  }
  if (CheckSizeLimit(sizeof(Board)) != 0) return;
  ScopedFd file(NewMemfd());
  struct stat status {};
  if (file.get() < 0 || ftruncate(file.get(), sizeof(Board)) != 0 ||
      fcntl(file.get(), kAddSeals, kSealSize) != 0 ||
      fstat(file.get(), &status) != 0) {
    return;
  }
  auto* board = static_cast<Board*>(
      mmap(nullptr, sizeof(Board), kAccess, MAP_SHARED, file.get(), 0));
  if (board == MAP_FAILED) return;
  if (!Populate(board, 0)) {
    munmap(board, sizeof(Board));
    return;
  }
  CopyText(PREWAL_VERSION, board->header.version);
  board->header.layout = kBoardLayout;
  board_id = IdOf(status);
  board_fd = file.Release();
  *board_pointer = board;
  CopyTroubles(board);
}

}  // namespace

BoardEntry::~BoardEntry() {
  if (BoardSlot* slot = Slot()) slot->revision = 0;
}

BoardSlot* BoardEntry::Slot() const {
  const auto board = reinterpret_cast<uintptr_t>(CurrentBoard());
  BoardSlot* slot = slot_;
  return board != 0 && reinterpret_cast<uintptr_t>(slot) - board < sizeof(Board)
             ? slot
             : nullptr;
}

void BoardEntry::Attach(const FileId& directory) {
  directory_ = directory;
  if (CurrentBoard() == nullptr || !IsBoardOpen()) MakeBoard();
  Board* board = CurrentBoard();
  if (board == nullptr || Slot() != nullptr) return;
  const size_t used = std::min<size_t>(board->header.used_slots, kBoardSlots);
  size_t index = 0;
  while (index < used && board->slots[index].revision != 0) ++index;
  if (index == kBoardSlots || !Populate(board, index + 1)) return;
  slot_ = new (&board->slots[index]) BoardSlot{{2}, {}, {}, {}};
  board->header.used_slots = std::max(used, index + 1);
}

void BoardEntry::Show(const char* reason, const std::string& explanation) {
  BoardSlot* slot = Slot();
  if (slot == nullptr) return;
  ++slot->revision;
  slot->state = {
      directory_.first, directory_.second, kernel().NowNanos(), {}, {}};
  CopyText(reason, slot->state.reason);
  CopyText(explanation, slot->state.explanation);
  ++slot->revision;
}

void BoardEntry::AddSync(const SyncRecord& sync) {
  BoardSlot* slot = Slot();
  if (slot == nullptr) return;
  BoardSyncs& syncs = sync.presized ? slot->presized : slot->plain;
  const uint64_t micros =
      (sync.end_nanos - sync.start_nanos) / kMicrosecondNanos;
  syncs.micros[syncs.count++ % kRecentSyncs].store(
      std::min<uint64_t>(micros, UINT32_MAX), std::memory_order_relaxed);
  const size_t doublings = 60 - __builtin_clzll(micros | 8);
  ++syncs.buckets[std::min<uint64_t>(8 * doublings + (micros >> doublings),
                                     kSyncBuckets - 1)];
  syncs.last_nanos.store(sync.end_nanos, std::memory_order_relaxed);
}

bool ShowTrouble(const std::string& path, const std::string& trouble) {
  const MutexLock lock(&table_mutex);
  const bool is_news = std::exchange(Troubles()[path], trouble) != trouble;
  if (trouble.empty()) Troubles().erase(path);
  if (is_news) CopyTroubles(CurrentBoard());
  return is_news;
}

}  // namespace prewal::core
