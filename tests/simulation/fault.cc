#include "tests/simulation/fault.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "env/core/format/log_format.h"
#include "env/core/os/io.h"
#include "env/core/os/paths.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

// Under the descriptor that created it, a copy has no name even after its link.
bool IsWalOrDirectory(int fd) {
  const std::filesystem::path link = core::ProcFdPath(fd);
  return is_directory(link) || core::WalNumber(read_symlink(link).string());
}

}  // namespace

void PrintTo(const FaultPlan& plan, std::ostream* out) {
  constexpr const char* kPersistence[] = {"once", "same kind", "everything"};
  if (plan.error > 0) {
    *out << core::ErrnoText(plan.error);
  } else {
    *out << (plan.error == kSlowFill ? "Slow fill" : "Short transfer");
  }
  *out << ", " << kPersistence[static_cast<int>(plan.persistence)];
}

Hook Fault::AsHook() {
  return [this](Call& call, const Proceed& proceed) {
    return Intercept(call, proceed);
  };
}

bool Fault::HasFired() {
  const std::lock_guard lock(mutex_);
  return !struck_.empty();
}

bool Fault::MayFailWork() {
  const std::lock_guard lock(mutex_);
  if (plan_.error < 0 || plan_.error == EINTR) return false;
  // A lost watch counts as an open, and a move that then fails fails the seal.
  if (struck_.count({Op::kQueuedBytes, Kind::kOther}) > 0 &&
      struck_.size() > 1) {
    return true;
  }
  return std::any_of(struck_.begin(), struck_.end(), [](const auto& struck) {
    const auto [op, kind] = struck;
    return kind == Kind::kShrink || op == Op::kFdatasync || op == Op::kFsync ||
           op == Op::kClose || (op == Op::kPwrite && kind != Kind::kFill);
  });
}

bool Fault::TakeFailedSync() {
  const std::lock_guard lock(mutex_);
  return std::exchange(has_failed_sync_, false);
}

bool Fault::Applies(const Call& call) const {
  switch (plan_.error) {
    case kSlowFill:
      return call.WritesZeros();
    case kShortTransfer:
      return (call.op == Op::kPwrite || call.op == Op::kPread) &&
             call.bytes > 1;
    case ENOSPC:
    case EDQUOT:
      return call.op == Op::kPwrite || call.op == Op::kFallocate ||
             call.op == Op::kFtruncate || call.IsSync() ||
             call.op == Op::kSyncFileRange || call.op == Op::kLink ||
             call.op == Op::kRename ||
             (call.op == Op::kOpen && ((call.flags & O_CREAT) != 0 ||
                                       (call.flags & O_TMPFILE) == O_TMPFILE));
    case EOPNOTSUPP:
      return call.op == Op::kFallocate || call.op == Op::kSyncFileRange ||
             call.op == Op::kFcntl || call.op == Op::kFstatfs;
    case EMFILE:
      return call.op == Op::kOpen;
    case EAGAIN:
      return call.op == Op::kStartThread;
    case EINTR:
      return call.op != Op::kStartThread && call.op != Op::kClose;
    default:
      return call.op != Op::kStartThread;
  }
}

bool Fault::Strikes(const Call& call) {
  if (!Applies(call)) return false;
  Kind kind = call.WritesZeros() ? Kind::kFill : Kind::kOther;
  if (struct stat status{};
      call.op == Op::kFtruncate && fstat(call.fd, &status) == 0) {
    kind = call.offset > static_cast<uint64_t>(status.st_size) ? Kind::kGrow
                                                               : Kind::kShrink;
  }
  const std::lock_guard lock(mutex_);
  const bool persists = plan_.persistence == Persistence::kEverything ||
                        (plan_.persistence == Persistence::kSameKind &&
                         struck_.count({call.op, kind}) > 0);
  // Of the small pieces of a fill, the first and each 128 KiB's stand for all.
  const bool is_further_piece =
      kind == Kind::kFill &&
      std::exchange(fill_end_, call.offset + call.bytes) == call.offset &&
      call.offset % (128 * core::kKiB) != 0;
  if (struck_.empty() ? is_further_piece || calls_left_-- > 0 : !persists)
    return false;
  // A call that is always interrupted never ends.
  if (plan_.error == EINTR) {
    was_interrupted_ = !was_interrupted_;
    if (!was_interrupted_) return false;
  }
  struck_.emplace(call.op, kind);
  if (call.IsSync() && plan_.error != EINTR && IsWalOrDirectory(call.fd)) {
    has_failed_sync_ = true;
  }
  return true;
}

ssize_t Fault::Intercept(Call& call, const Proceed& proceed) {
  if (!Strikes(call)) return proceed();
  if (plan_.error == kShortTransfer) call.bytes /= 2;
  if (plan_.error == kSlowFill) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  if (plan_.error < 0) return proceed();
  if (call.op == Op::kClose) proceed();  // Linux closes all the same.
  return Fail(plan_.error);
}

int ForEachFault(const FaultPlan& plan, const FaultRun& run) {
  constexpr int kNotReached = 42;
  for (int index = 0;; ++index) {
    SCOPED_TRACE("failing call " + std::to_string(index));
    const int exit_code = WaitFor(Fork([&] {
      HookedKernel::Install();
      Fault fault(plan, index);
      run(&fault);
      if (!fault.HasFired() && !testing::Test::HasFailure()) _exit(kNotReached);
    }));
    if (exit_code == kNotReached) return index;
    EXPECT_EQ(exit_code, 0);
    if (exit_code != 0) return index;
  }
}

}  // namespace prewal::test
