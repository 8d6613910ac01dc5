#include "env/preload/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include "env/core/format/log_format.h"
#include "env/core/live/live_table.h"
#include "env/core/os/names.h"
#include "env/preload/adoption.h"
#include "env/preload/host.h"
#include "env/preload/read_limits.h"

namespace prewal::preload {

namespace {

using core::Errno;

// Until then there is no older WAL to seal, and nobody to report to.
std::atomic<bool> has_adopted{false};

template <typename Use>
std::optional<Errno> WithAdopted(int fd, const Use& use,
                                 bool (*is_host)() = IsHostCall) {
  return WithSlot<kAdopted, core::WalWriter>(fd, use, is_host);
}

std::optional<int> ResultIfAny(std::optional<Errno> error) {
  return error ? std::optional(ResultOf(*error)) : std::nullopt;
}

// Inside EnterCore. Null if another thread has taken it first.
std::unique_ptr<Candidate> TakeCandidate(int fd, uintptr_t slot) {
  if (!descriptor_slots[fd].compare_exchange_strong(slot, 0)) return nullptr;
  return std::unique_ptr<Candidate>(
      reinterpret_cast<Candidate*>(slot - kCandidate));
}

// An error means that an older WAL could not be sealed.
Errno AdoptCandidate(int fd, uintptr_t slot, std::string_view first_bytes) {
  if (!IsHostCall()) return 0;
  return EnterCore([&] {
    const std::unique_ptr<Candidate> candidate = TakeCandidate(fd, slot);
    if (!candidate) return 0;
    if (!candidate->IsWrittenElsewhere() && !BeginsLikeALog(first_bytes)) {
      return has_adopted ? Decline(fd, core::Reason::kNotALog) : 0;
    }
    has_adopted = true;
    core::WalWriter* adopted = Adopt(fd, candidate.get()).release();
    if (adopted == nullptr) return Decline(fd, core::Reason::kForwarded);
    descriptor_slots[fd] = reinterpret_cast<uintptr_t>(adopted);
    return 0;
  });
}

void LeaveDatabaseOf(int fd) {
  const std::string path = core::WalPathOf(fd);
  if (core::WalNumber(path)) {
    core::LeaveDatabase(core::Directory::Containing(path));
  }
}

// Ends our part in a candidate or an adopted descriptor. Unless `is_closing`,
// it stays adopted after an error.
Errno Release(int fd, core::Reason reason, bool is_closing) {
  uintptr_t slot = descriptor_slots[fd];
  if (TagOf(slot) == kCandidate && IsHostCall()) {
    // A fork handler that runs inside ours has table_mutex already, so the
    // candidate is left behind.
    if (is_closing && core::Mutex::IsAnyHeldByThisThread()) {
      descriptor_slots[fd].compare_exchange_strong(slot, 0);
      return 0;
    }
    EnterCore([&] {
      const std::unique_ptr<Candidate> candidate = TakeCandidate(fd, slot);
      if (!candidate) return 0;
      if (is_closing) {
        // An engine closes an empty WAL only as it closes its database.
        if (has_adopted) LeaveDatabaseOf(fd);
        return 0;
      }
      // A parent or a child may write through the same descriptor.
      candidate->NoteOtherUse();
      if (candidate->IsWrittenElsewhere()) {
        descriptor_slots[fd] =
            reinterpret_cast<uintptr_t>(Adopt(fd, candidate.get()).release());
      }
      return 0;
    });
  }
  return WithAdopted(
             fd,
             [&](core::WalWriter* adopted) {
               if (Errno error = is_closing ? 0 : (*adopted)->Seal(reason))
                 return error;
               // Its appends must still come through us, if they are to reach
               // the readers or to follow another process's move.
               if (!is_closing && (*adopted)->MustSeeAppends()) return 0;
               // This leaves the descriptor as plain writes would have.
               const uintptr_t owed_error = (*adopted)->Close();
               RetireSlot<kAdopted>(
                   fd, adopted,
                   owed_error == 0 ? 0 : owed_error << kTagBits | kOwesError);
               return 0;
             })
      .value_or(0);
}

// Whether a sync of `fd` would miss the WAL that it is meant for. A mirror has
// no name, and a candidate has lost its own if a parent or a child has moved
// the WAL. A number that was closed and reused unseen fails this test.
bool StandsInForWal(int fd) {
  struct stat status {};
  return (Holds(fd, kMirror) || Holds(fd, kCandidate)) && IsHostCall() &&
         EnterCore([&] { return core::StatOf(fd, &status); }) == 0 &&
         S_ISREG(status.st_mode) && status.st_nlink == 0;
}

Errno TakeOwedError(int fd) {
  uintptr_t slot = descriptor_slots[fd];
  const bool is_owed = TagOf(slot) == kOwesError && IsHostCall() &&
                       descriptor_slots[fd].compare_exchange_strong(slot, 0);
  return is_owed ? static_cast<Errno>(slot >> kTagBits) : 0;
}

}  // namespace

int OpenCandidate(const char* path, int flags, const RealOpen& open) {
  std::unique_ptr<Candidate> candidate;
  int fd = -1;
  if (ResultOf(EnterCore([&] {
        return Candidate::Open(path, flags, open, &fd, &candidate);
      })) != 0 ||
      static_cast<unsigned>(fd) >= kMaxDescriptors) {
    return fd;
  }
  // The number's last descriptor may have been closed unseen.
  if (IsKnown(fd)) Forget(fd);
  if (candidate) {
    SetSlot(fd, reinterpret_cast<uintptr_t>(candidate.release()) | kCandidate);
  }
  return fd;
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
      fd, [&](core::WalWriter* adopted) { return (*adopted)->Append(&rest); },
      IsHostCommit);
  if (rest.size() < bytes) return static_cast<ssize_t>(bytes - rest.size());
  return ResultIfAny(error);
}

std::optional<int> Sync(int fd, core::SyncKind kind) {
  const std::optional<Errno> error = WithAdopted(
      fd, [&](core::WalWriter* adopted) { return (*adopted)->Sync(kind); },
      IsHostCommit);
  if (error) return ResultOf(*error);
  if (Errno owed_error = TakeOwedError(fd)) return ResultOf(owed_error);
  // The WAL may have moved, been closed or passed to another process by now.
  if (StandsInForWal(fd)) return syncfs(fd);
  return std::nullopt;
}

std::optional<int> Reserve(int fd, off_t offset, off_t bytes) {
  if (offset < 0 || bytes <= 0) return std::nullopt;
  return ResultIfAny(WithAdopted(fd, [&](core::WalWriter* adopted) {
    return (*adopted)->Reserve(offset, bytes);
  }));
}

bool HandBack(int fd, core::Reason reason) {
  if (!IsKnown(fd)) return true;
  Errno error = Release(fd, reason, /*is_closing=*/false);
  // A duplicate or a FILE would know nothing of an error that is still owed.
  const uintptr_t slot = descriptor_slots[fd];
  if (error == 0 && TagOf(slot) == kOwesError && IsHostCall()) {
    error = static_cast<Errno>(slot >> kTagBits);
  }
  return ResultOf(error) == 0;
}

bool HandBackToTruncate(int fd) {
  // RocksDB truncates each WAL as it closes it, so the reason is kClosed, which
  // is not logged. That leaves a WAL alone that another process is writing, so
  // the second call takes such a WAL over.
  return HandBack(fd, core::Reason::kClosed) && HandBack(fd);
}

bool PrepareToSeek(int fd, off_t* offset, int* whence) {
  return HasReadLimit(fd) ? ResultOf(LimitSeek(fd, offset, whence)) == 0
                          : HandBack(fd);
}

bool IsWrittenElsewhere(int fd) {
  bool is_elsewhere = false;
  WithAdopted(
      fd,
      [&](core::WalWriter* adopted) {
        is_elsewhere = !(*adopted)->is_owner();
        return 0;
      },
      IsHostCommit);
  return is_elsewhere;
}

void SealIfWrittenHere(int fd) {
  WithAdopted(fd, [](core::WalWriter* adopted) {
    core::WalWriter& wal = *adopted;
    return wal->is_owner() ? wal->Seal(core::Reason::kOtherUse) : 0;
  });
}

Errno Forget(int fd) {
  if (Holds(fd, kMirror) && IsHostCall()) descriptor_slots[fd] = 0;
  if (HasReadLimit(fd)) ForgetReadLimit(fd);
  Release(fd, core::Reason::kClosed, /*is_closing=*/true);
  return TakeOwedError(fd);
}

void ForgetRange(unsigned first_fd, unsigned last_fd) {
  for (unsigned fd = first_fd; fd <= last_fd && fd < descriptor_limit; ++fd) {
    if (IsKnown(static_cast<int>(fd))) Forget(static_cast<int>(fd));
  }
}

}  // namespace prewal::preload
