#include "tests/simulation/succession_run.h"

#include <fcntl.h>
#include <linux/magic.h>

#include <algorithm>
#include <filesystem>

#include "env/core/format/log_format.h"
#include "env/core/os/paths.h"

namespace prewal::test {
namespace {

std::string BaseNameOf(const TestWal& wal) {
  return std::filesystem::path(wal.path()).filename();
}

// Empty if there is none. That of an unnamed file begins with '#'.
std::string FileNameOf(int fd) {
  return std::string(core::NameOf(core::TargetOfLink(core::ProcFdPath(fd))));
}

bool IsUnnamedIn(const std::string& directory, const std::string& link) {
  std::error_code is_closed;
  return std::filesystem::read_symlink(link, is_closed)
             .string()
             .rfind(directory + "/#", 0) == 0;
}

}  // namespace

void FeignJournal(HookedKernel* kernel) {
  kernel->file_system_magic = XFS_SUPER_MAGIC;
}

std::optional<ssize_t> AnswerForSpare(const Call& call, bool zeroes_on_disk) {
  if (call.op == Op::kFallocate && call.flags == core::kFallocateWriteZeroes) {
    return zeroes_on_disk ? 0 : Fail(EOPNOTSUPP);
  }
  // An older tmpfs refuses O_DIRECT.
  if (call.op == Op::kFcntl && call.flags == F_SETFL &&
      FileNameOf(call.fd).rfind('#', 0) == 0) {
    return 0;
  }
  return std::nullopt;
}

void PrintTo(const SuccessionPlan& plan, std::ostream* out) {
  *out << plan.options << ", " << plan.commit_bytes << " bytes"
       << (plan.records_sizes ? ", tracked" : "")
       << (plan.zeroes_on_disk ? ", zeroed by the disk" : "");
}

SuccessionRun::SuccessionRun(const SuccessionPlan& plan,
                             uint64_t first_wal_bytes, Fault* fault)
    : plan_(plan) {
  kernel_.StopClock();
  FeignJournal(&kernel_);
  kernel_.SetHook([this](Call& call, const Proceed& proceed) {
    return Intercept(call, proceed);
  });
  history_.older_padding = plan.records_sizes ? OlderPadding::kUntilNextRecord
                                              : OlderPadding::kIfWhole;
  Switch();
  if (plan.options == std::string("mode=auto")) {
    for (uint64_t i = 0; i < core::Policy::kWarmUpSyncs; ++i) {
      Commit(std::min<size_t>(plan.commit_bytes, 9000));
    }
  }
  FillUpTo(first_wal_bytes);
  EXPECT_FALSE(Switch());
  Commit(plan.commit_bytes);
  DropOldest();
  CutFromHere();
  fault_ = fault;
}

SuccessionRun::~SuccessionRun() {
  wals_.clear();
  kernel_.SetHook(nullptr);
}

ssize_t SuccessionRun::Intercept(Call& call, const Proceed& proceed) {
  const bool is_unnamed = IsUnnamedIn(dir_.path(), core::ProcFdPath(call.fd));
  const Proceed answer = [&] {
    if (const auto result = AnswerForSpare(call, plan_.zeroes_on_disk)) {
      return *result;
    }
    const ssize_t result = proceed();
    if (is_unnamed && call.WritesZeros() && result > 0) {
      spare_zero_bytes_ = call.offset + result;
    }
    if (call.op == Op::kRename && call.flags == 0 && result == 0) {
      has_named_spare_ = true;
      if (reads_at_birth_)
        reader_ = core::ScopedFd(open(call.new_path, O_RDONLY));
    }
    return result;
  };
  // Stock opens a WAL and uses it too, and the move's tests lose the watch.
  const bool is_of_a_wal =
      core::WalNumber(call.op == Op::kOpen ? static_cast<const char*>(call.data)
                                           : FileNameOf(call.fd))
          .has_value();
  const bool may_fail = is_of_a_wal
                            ? call.WritesZeros() && next_number_ > 102
                            : call.op != Op::kQueuedBytes &&
                                  (is_switching_ || is_unnamed ||
                                   (call.op == Op::kOpen &&
                                    (call.flags & O_TMPFILE) == O_TMPFILE));
  Fault* const fault = may_fail ? fault_.load() : nullptr;
  return recorder_.Record(call, [&] {
    if (fault == nullptr) return answer();
    bool has_proceeded = false;
    const ssize_t result = fault->Intercept(call, [&] {
      has_proceeded = true;
      return answer();
    });
    if (call.op == Op::kUnlink && !has_proceeded) has_failed_unlink_ = true;
    return result;
  });
}

void SuccessionRun::Create() {
  wals_.emplace_back(dir_ / (std::to_string(next_number_++) + ".log"),
                     plan_.options);
}

bool SuccessionRun::Switch() {
  Create();
  is_switching_ = true;
  Append(100);
  is_switching_ = false;
  AwaitBackground();
  return has_named_spare_.exchange(false) && wal().IsPadded();
}

void SuccessionRun::Append(size_t payload_bytes) {
  constexpr uint8_t kPredecessorType = 130;
  if (plan_.records_sizes && wal().expected().empty() && next_number_ > 101) {
    ASSERT_EQ(wal().Write(wal().log().AddUnsplit(kPredecessorType,
                                                 std::string(24, 'p'))),
              0);
  }
  ASSERT_EQ(wal().Append(payload_bytes), 0);
}

void SuccessionRun::Commit(size_t payload_bytes) {
  Append(payload_bytes);
  ASSERT_EQ(wal().Sync(), 0);
  history_.acknowledgements.push_back(
      {recorder_.CountEvents(), BaseNameOf(wal()), wal().expected().size()});
  AwaitBackground();
}

void SuccessionRun::FillUpTo(uint64_t wal_bytes) {
  while (wal().expected().size() < wal_bytes) Commit(plan_.commit_bytes);
}

void SuccessionRun::DropOldest() {
  ASSERT_EQ(wals_.front().writer().Close(), 0);
  ASSERT_EQ(kernel_.Unlink(wals_.front().path().c_str()), 0);
  wals_.pop_front();
  core::ScopedFd directory;
  ASSERT_EQ(directory.Open(dir_.path(), O_RDONLY | O_DIRECTORY), 0);
  ASSERT_EQ(kernel_.Fsync(directory.get()), 0);
}

CrashHistory::Tally SuccessionRun::Finish(int crashes) {
  fault_ = nullptr;
  reader_ = {};
  for (TestWal& each : wals_) EXPECT_EQ(each.writer().Close(), 0);
  AwaitBackground();
  history_.events = recorder_.Events();
  for (const TestWal& each : wals_) {
    EXPECT_TRUE(ReadFile(each.path()) == each.expected()) << each.path();
    history_.written[BaseNameOf(each)] = each.expected();
  }
  for (const auto& entry : std::filesystem::directory_iterator(dir_.path())) {
    EXPECT_TRUE(history_.written.count(entry.path().filename()) > 0 ||
                has_failed_unlink_)
        << entry.path() << " is left";
  }
  for (const auto& link :
       std::filesystem::directory_iterator("/proc/self/fd")) {
    EXPECT_FALSE(IsUnnamedIn(dir_.path(), link.path())) << "a spare is left";
  }
  std::mt19937_64 random(history_.events.size());
  return history_.CrashAtEveryStep(first_step_, crashes, &random);
}

}  // namespace prewal::test
