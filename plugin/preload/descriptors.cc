#include "plugin/preload/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <forward_list>
#include <shared_mutex>

#include "plugin/preload/adoption.h"
#include "plugin/preload/host.h"

namespace prewal::preload {

std::atomic<uintptr_t> descriptor_slots[kMaxDescriptors];

namespace {

using core::Errno;

// A slot holds 0, a pointer to an Entry, or a number with one of these tags.
constexpr uintptr_t kTagBits = 2;
constexpr uintptr_t kCandidate = 1;  // With the fork count.
constexpr uintptr_t kOwesError =
    2;  // With an errno for the next sync or close.

uintptr_t TagOf(uintptr_t slot) { return slot & ((1 << kTagBits) - 1); }

// One for each descriptor number that was ever adopted. Never freed, so a
// pointer that is read from a slot stays good.
struct Entry {
  int fd = -1;
  std::shared_mutex mutex;  // Shared to use `wal`, exclusive to change it.
  std::optional<AdoptedWal> wal;
};

// Guarded by core::table_mutex.
std::forward_list<Entry>* entries = nullptr;

std::atomic<unsigned> descriptor_limit{0};  // Above all slots ever used.

std::atomic<bool> has_adopted{false};

Entry* EntryFor(int fd) {
  const std::lock_guard lock(core::table_mutex);
  if (entries == nullptr) entries = new std::forward_list<Entry>;
  for (Entry& entry : *entries) {
    if (entry.fd == fd) return &entry;
  }
  entries->emplace_front().fd = fd;
  return &entries->front();
}

// Their holders are threads that the child does not have.
void ResetLocksInChild() {
  if (entries == nullptr) return;
  for (Entry& entry : *entries) new (&entry.mutex) std::shared_mutex;
}

__attribute__((constructor)) void WatchForks() {
  pthread_atfork(nullptr, nullptr, ResetLocksInChild);
}

Entry* AdoptedEntry(uintptr_t slot) {
  return TagOf(slot) == 0 ? reinterpret_cast<Entry*>(slot) : nullptr;
}

// Calls `use` with the writer, if `fd` is adopted.
template <typename Use>
std::optional<Errno> WithWriter(int fd, const Use& use) {
  Entry* entry = AdoptedEntry(descriptor_slots[fd]);
  if (entry == nullptr || core::is_inside_core) return std::nullopt;
  bool is_adopted = true;
  const Errno error = EnterCore([&] {
    const std::shared_lock lock(entry->mutex);
    is_adopted = entry->wal && entry->wal->IsStillTheWal();
    return is_adopted ? use(entry->wal->writer()) : 0;
  });
  if (!is_adopted) return std::nullopt;
  return error;
}

std::optional<int> ResultIfAny(std::optional<Errno> error) {
  return error ? std::optional(ResultOf(*error)) : std::nullopt;
}

// An error means that an older WAL could not be sealed.
Errno AdoptCandidate(int fd, uintptr_t slot, std::string_view first_bytes) {
  if (!IsHostCall() || !descriptor_slots[fd].compare_exchange_strong(slot, 0)) {
    return 0;
  }
  const bool is_log = BeginsLikeALog(first_bytes);
  if (!is_log && !has_adopted) return 0;
  return EnterCore([&] {
    if (!is_log) return Decline(fd, core::Reason::kNotALog);
    if (slot >> kTagBits != core::forks_begun) {
      // A child may write through it too, at the offset that we would not move.
      return Decline(fd, core::Reason::kForked);
    }
    has_adopted = true;
    Entry* entry = EntryFor(fd);
    const std::lock_guard lock(entry->mutex);
    entry->wal = AdoptedWal::Adopt(fd, slot >> kTagBits);
    if (!entry->wal) return Decline(fd, core::Reason::kForwarded);
    descriptor_slots[fd] = reinterpret_cast<uintptr_t>(entry);
    return 0;
  });
}

// Returns an error only if the descriptor is still adopted.
Errno Release(int fd, core::Reason reason) {
  const bool is_closing = reason == core::Reason::kClosed;
  if (!IsHostCall()) return 0;
  uintptr_t slot = descriptor_slots[fd];
  if (TagOf(slot) == kCandidate) {
    descriptor_slots[fd].compare_exchange_strong(slot, 0);
  }
  Entry* entry = AdoptedEntry(slot);
  if (entry == nullptr) return 0;
  return EnterCore([&] {
    const std::lock_guard lock(entry->mutex);
    if (!entry->wal) return 0;
    const bool stays_open = !is_closing && entry->wal->IsStillTheWal();
    if (Errno error = stays_open ? entry->wal->Seal(reason) : 0) return error;
    const uintptr_t owed_error = entry->wal->HandBack();
    entry->wal.reset();
    descriptor_slots[fd] =
        owed_error == 0 ? 0 : owed_error << kTagBits | kOwesError;
    return 0;
  });
}

Errno TakeOwedError(int fd) {
  uintptr_t slot = descriptor_slots[fd];
  const bool is_owed = TagOf(slot) == kOwesError && IsHostCall() &&
                       descriptor_slots[fd].compare_exchange_strong(slot, 0);
  return is_owed ? static_cast<Errno>(slot >> kTagBits) : 0;
}

}  // namespace

void MarkCandidate(int fd, uint64_t fork_count) {
  const auto index = static_cast<unsigned>(fd);
  if (index >= kMaxDescriptors) return;
  unsigned limit = descriptor_limit;
  while (limit <= index &&
         !descriptor_limit.compare_exchange_weak(limit, index + 1)) {
  }
  descriptor_slots[fd] = fork_count << kTagBits | kCandidate;
}

std::optional<ssize_t> Write(int fd, const void* data, size_t bytes) {
  if (data == nullptr || bytes == 0) return std::nullopt;
  const std::string_view view(static_cast<const char*>(data), bytes);
  const uintptr_t slot = descriptor_slots[fd];
  if (TagOf(slot) == kCandidate &&
      ResultOf(AdoptCandidate(fd, slot, view)) != 0) {
    return -1;
  }

  uint64_t written_bytes = 0;
  const std::optional<Errno> error = WithWriter(fd, [&](core::WalWriter& wal) {
    // A forked child learns here where the file ends.
    wal.fd();
    const uint64_t start = wal.end();
    const Errno append_error = wal.Append(view);
    written_bytes = append_error == 0 ? bytes : wal.end() - start;
    return append_error;
  });
  if (written_bytes > 0) return static_cast<ssize_t>(written_bytes);
  return ResultIfAny(error);
}

std::optional<int> Sync(int fd, core::SyncKind kind) {
  const std::optional<Errno> error =
      WithWriter(fd, [&](core::WalWriter& wal) { return wal.Sync(kind); });
  if (error) return ResultOf(*error);
  if (Errno owed_error = TakeOwedError(fd)) return ResultOf(owed_error);
  return std::nullopt;
}

std::optional<int> Reserve(int fd, off_t offset, off_t bytes) {
  if (offset < 0 || bytes <= 0) return std::nullopt;
  return ResultIfAny(WithWriter(
      fd, [&](core::WalWriter& wal) { return wal.Reserve(offset, bytes); }));
}

std::optional<uint64_t> LogicalSize(int fd) {
  std::optional<uint64_t> size_bytes;
  WithWriter(fd, [&](core::WalWriter& wal) {
    if (wal.fd() >= 0) size_bytes = wal.end();
    return 0;
  });
  return size_bytes;
}

bool LetGo(int fd, core::Reason reason) {
  Errno error = Release(fd, reason);
  // A duplicate or a FILE would know nothing of an error that is still owed.
  const uintptr_t slot = descriptor_slots[fd];
  if (error == 0 && TagOf(slot) == kOwesError && IsHostCall()) {
    error = static_cast<Errno>(slot >> kTagBits);
  }
  return ResultOf(error) == 0;
}

Errno Forget(int fd) {
  Release(fd, core::Reason::kClosed);
  return TakeOwedError(fd);
}

void ForgetRange(unsigned first_fd, unsigned last_fd) {
  for (unsigned fd = first_fd; fd <= last_fd && fd < descriptor_limit; ++fd) {
    if (IsKnown(static_cast<int>(fd))) Forget(static_cast<int>(fd));
  }
}

}  // namespace prewal::preload
