#include "plugin/preload/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include "plugin/preload/adoption.h"
#include "plugin/preload/host.h"
#include "plugin/preload/readers.h"

namespace prewal::preload {

namespace {

using core::Errno;

std::atomic<bool> has_adopted{false};

template <typename Use>
std::optional<Errno> WithAdopted(int fd, const Use& use) {
  return WithSlot<kAdopted, AdoptedWal>(fd, use);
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
    // A child may share it, and would keep a lease alive.
    if (slot >> kTagBits != core::forks_begun) {
      return Decline(fd, core::Reason::kForked);
    }
    has_adopted = true;
    AdoptedWal* adopted = AdoptedWal::Adopt(fd, slot >> kTagBits).release();
    if (adopted == nullptr) return Decline(fd, core::Reason::kForwarded);
    descriptor_slots[fd] = reinterpret_cast<uintptr_t>(adopted);
    return 0;
  });
}

// Returns an error only if the descriptor is still adopted, which it never is
// afterwards if `is_closing`.
Errno Release(int fd, core::Reason reason, bool is_closing) {
  uintptr_t slot = descriptor_slots[fd];
  if (TagOf(slot) == kCandidate && IsHostCall()) {
    descriptor_slots[fd].compare_exchange_strong(slot, 0);
  }
  if (TagOf(slot) == kReader) return ReleaseReader(fd, is_closing);
  return WithAdopted(
             fd,
             [&](AdoptedWal* adopted) {
               if (Errno error = is_closing ? 0 : adopted->wal().Seal(reason))
                 return error;
               const uintptr_t owed_error = adopted->Release();
               RetireSlot<kAdopted>(
                   fd, adopted,
                   owed_error == 0 ? 0 : owed_error << kTagBits | kOwesError);
               return 0;
             })
      .value_or(0);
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
  // Its last use may have ended unseen.
  if (IsKnown(fd)) Forget(fd);
  SetSlot(index, fork_count << kTagBits | kCandidate);
}

std::optional<ssize_t> Write(int fd, const void* data, size_t bytes) {
  if (data == nullptr || bytes == 0) return std::nullopt;
  const std::string_view view(static_cast<const char*>(data), bytes);
  const uintptr_t slot = descriptor_slots[fd];
  if (TagOf(slot) == kCandidate &&
      ResultOf(AdoptCandidate(fd, slot, view)) != 0) {
    return -1;
  }

  std::string_view rest = view;
  const std::optional<Errno> error = WithAdopted(
      fd, [&](AdoptedWal* adopted) { return adopted->wal().Append(&rest); });
  if (rest.size() < bytes) return static_cast<ssize_t>(bytes - rest.size());
  return ResultIfAny(error);
}

std::optional<int> Sync(int fd, core::SyncKind kind) {
  const std::optional<Errno> error = WithAdopted(
      fd, [&](AdoptedWal* adopted) { return adopted->wal().Sync(kind); });
  if (error) return ResultOf(*error);
  if (Errno owed_error = TakeOwedError(fd)) return ResultOf(owed_error);
  if (Errno reader_error = ReleaseReader(fd, /*is_closing=*/false))
    return ResultOf(reader_error);
  return std::nullopt;
}

std::optional<int> Reserve(int fd, off_t offset, off_t bytes) {
  if (offset < 0 || bytes <= 0) return std::nullopt;
  return ResultIfAny(WithAdopted(fd, [&](AdoptedWal* adopted) {
    return adopted->wal().Reserve(offset, bytes);
  }));
}

bool HandBack(int fd, core::Reason reason) {
  Errno error = Release(fd, reason, /*is_closing=*/false);
  // A duplicate or a FILE would know nothing of an error that is still owed.
  const uintptr_t slot = descriptor_slots[fd];
  if (error == 0 && TagOf(slot) == kOwesError && IsHostCall()) {
    error = static_cast<Errno>(slot >> kTagBits);
  }
  return ResultOf(error) == 0;
}

Errno Forget(int fd) {
  Release(fd, core::Reason::kClosed, /*is_closing=*/true);
  return TakeOwedError(fd);
}

void ForgetRange(unsigned first_fd, unsigned last_fd) {
  for (unsigned fd = first_fd; fd <= last_fd && fd < descriptor_limit; ++fd) {
    if (IsKnown(static_cast<int>(fd))) Forget(static_cast<int>(fd));
  }
}

}  // namespace prewal::preload
