#ifndef PREWAL_ENV_PRELOAD_SLOTS_H_
#define PREWAL_ENV_PRELOAD_SLOTS_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "env/core/os/io.h"
#include "env/preload/host.h"

// What the preload knows of each descriptor number, in one word and no lock.

namespace prewal::preload {

// Higher descriptors are left alone. Untouched pages take no memory.
constexpr unsigned kMaxDescriptors = 1 << 20;
inline std::atomic<uintptr_t> descriptor_slots[kMaxDescriptors];

// How many calls are using a slot's pointer. It is not a lock, since a thread
// would keep that for ever if its signal handler never returned.
inline std::atomic<int> slot_users[kMaxDescriptors];

// No slot from this number on has ever been used.
inline std::atomic<unsigned> descriptor_limit{0};

// The low bits of a slot that is not 0 say what the rest is.
constexpr uintptr_t kTagBits = 3;
enum Tag : uintptr_t {
  kAdopted,    // A core::WalWriter*.
  kCandidate,  // A Candidate*.
  kOwesError,  // An errno for the next sync or close.
  kMirror,     // The inode of the WAL that it mirrors.
  kLimited,    // A ReadLimit*.
};

inline Tag TagOf(uintptr_t slot) { return Tag{slot & ((1 << kTagBits) - 1)}; }

// This is all that a call on any other descriptor costs.
inline bool IsKnown(int fd) {
  return static_cast<unsigned>(fd) < kMaxDescriptors &&
         descriptor_slots[fd].load(std::memory_order_relaxed) != 0;
}

inline bool Holds(int fd, Tag tag) {
  return IsKnown(fd) && TagOf(descriptor_slots[fd]) == tag;
}

// Requires `fd` < kMaxDescriptors.
inline void SetSlot(unsigned fd, uintptr_t slot) {
  unsigned limit = descriptor_limit;
  while (limit <= fd &&
         !descriptor_limit.compare_exchange_weak(limit, fd + 1)) {
  }
  descriptor_slots[fd] = slot;
}

// Calls `use` inside EnterCore, if the slot has an object with this tag. Empty
// if not, or if `use` answers EBADF: the slot may be out of date by then.
template <Tag kTag, typename Object, typename Use>
std::optional<core::Errno> WithSlot(int fd, const Use& use,
                                    bool (*is_host)() = IsHostCall) {
  if (TagOf(descriptor_slots[fd]) != kTag || !is_host()) return std::nullopt;
  std::optional<core::Errno> error;
  ++slot_users[fd];
  if (const uintptr_t slot = descriptor_slots[fd];
      slot != 0 && TagOf(slot) == kTag) {
    error =
        EnterCore([&] { return use(reinterpret_cast<Object*>(slot - kTag)); });
  }
  --slot_users[fd];
  return error == EBADF ? std::nullopt : error;
}

// Inside WithSlot: puts `next` in the object's place, and deletes the object.
// If another call is still inside it, which no engine's is, it is left behind.
template <Tag kTag, typename Object>
void RetireSlot(int fd, Object* object, uintptr_t next = 0) {
  uintptr_t slot = reinterpret_cast<uintptr_t>(object) | kTag;
  if (descriptor_slots[fd].compare_exchange_strong(slot, next) &&
      slot_users[fd] == 1) {
    delete object;
  }
}

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_SLOTS_H_
