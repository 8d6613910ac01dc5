#include "tests/simulation/move_run.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <utility>

#include "env/core/os/names.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

std::string NameOf(const TestWal& wal) {
  return std::filesystem::path(wal.path()).filename();
}

bool IsDone(const std::future<void>& work) {
  return !work.valid() ||
         work.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

MoveRun::MoveRun(std::string options, Fault* fault)
    : options_(std::move(options)), fault_(fault) {
  kernel_.StopClock();
  SetHook([](Call&, const Proceed& proceed) { return proceed(); });
}

MoveRun::~MoveRun() {
  kernel_.SetHook(nullptr);
  if (reader_ >= 0) close(reader_);
}

void MoveRun::SetHook(Hook hook) {
  kernel_.SetHook(
      [this, hook = std::move(hook)](Call& call, const Proceed& proceed) {
        return hook(call, [&] { return Intercept(call, proceed); });
      });
}

ssize_t MoveRun::Intercept(Call& call, const Proceed& proceed) {
  if (is_armed_ && !fault_->HasFired()) {
    events_before_fault_ = recorder_.CountEvents();
  }
  const ssize_t result = recorder_.Record(call, [&] {
    return is_armed_ ? fault_->Intercept(call, proceed) : proceed();
  });
  if (result == 0 && call.op == Op::kRename &&
      call.flags == core::kRenameExchange && core::WalNumber(call.new_path)) {
    ++moves_;
  }
  return result;
}

// What only concerns the copy must not fail a commit to the WAL.
void MoveRun::Check(core::Errno error, bool needs_move) {
  if (error == 0) return;
  has_failed_ = true;
  EXPECT_TRUE(fault_ != nullptr &&
              (needs_move ? fault_->HasFired() : fault_->MayFailWork()))
      << core::ErrnoText(error);
}

void MoveRun::NewWal() {
  if (has_failed_) return;
  try {
    wals_.emplace_back(dir_ / (std::to_string(wals_.size() + 1) + ".log"),
                       options_);
  } catch (const std::runtime_error&) {
    Check(EIO, /*needs_move=*/true);
  }
}

void MoveRun::Write(std::string_view bytes) {
  if (has_failed_) return;
  const bool is_switch = wals_.size() > 1 && wals_.back().writer().end() == 0;
  Check(wals_.back().Write(bytes), is_switch);
}

void MoveRun::Append(size_t payload_bytes) {
  if (has_failed_) return;
  LogBuilder& log = wals_.back().log();
  Write(log.Add(
      std::string(payload_bytes, static_cast<char>('a' + log.size() % 26))));
}

void MoveRun::AppendHeaderFirst(size_t payload_bytes) {
  if (has_failed_) return;
  const std::string record = wals_.back().log().Add(payload_bytes);
  Write(record.substr(0, core::kHeaderBytes));
  Write(record.substr(core::kHeaderBytes));
}

void MoveRun::Sync() {
  if (has_failed_) return;
  TestWal& wal = wals_.back();
  // A failure that belongs to an older WAL may wait for that one's close.
  const bool must_fail =
      fault_ != nullptr && wals_.size() == 1 && fault_->TakeFailedSync();
  Check(wal.Sync(), /*needs_move=*/is_in_doubt_);
  if (has_failed_) return;
  EXPECT_FALSE(must_fail) << "acknowledged after a failed sync";
  history_.acknowledgements.push_back(
      {recorder_.CountEvents(), NameOf(wal), wal.expected().size()});
}

void MoveRun::Commit(size_t payload_bytes) {
  Append(payload_bytes);
  AwaitBackground();
  Sync();
  AwaitBackground();
}

void MoveRun::Seal() {
  if (has_failed_) return;
  Check(wals_.back().writer().Seal(core::Reason::kOtherUse),
        /*needs_move=*/true);
  AwaitBackground();
}

void MoveRun::PassTime(uint64_t nanos) {
  if (!wals_.empty()) wals_.back().PassTime(nanos);
}

void MoveRun::OpenAsReader() {
  if (reader_ >= 0) close(reader_);
  reader_ = open(wals_.back().path().c_str(), O_RDONLY | O_CLOEXEC);
  EXPECT_GE(reader_, 0);
}

void MoveRun::StartBeside(const std::function<void()>& work) {
  if (!IsDone(beside_)) return;
  beside_thread_ = 0;
  beside_ = std::async(std::launch::async, [this, work] {
    beside_thread_ = gettid();
    work();
  });
}

void MoveRun::LetItRun() {
  while (!IsDone(beside_) &&
         (beside_thread_ == 0 || !IsAsleep(beside_thread_))) {
    usleep(20);
  }
}

void MoveRun::Join() {
  if (beside_.valid()) beside_.wait();
  AwaitBackground();
}

MoveRun::Outcome MoveRun::Finish() {
  AwaitBackground();
  if (fault_ != nullptr && !fault_->HasFired()) return {};
  const int moves = moves_;
  for (TestWal& wal : wals_) {
    Check(wal.writer().Close(), /*needs_move=*/true);
    history_.written[NameOf(wal)] = wal.expected();
  }
  AwaitBackground();
  Disarm();
  EXPECT_FALSE(fault_ != nullptr && fault_->TakeFailedSync() && !has_failed_)
      << "a failed sync was never reported";
  for (const TestWal& wal : wals_) {
    EXPECT_TRUE(has_failed_ || ReadFile(wal.path()) == wal.expected());
  }

  const TestWal after_restart(dir_ / "9.log", "mode=off");
  for (const auto& entry : std::filesystem::directory_iterator(dir_.path())) {
    EXPECT_TRUE(core::WalNumber(entry.path().string())) << entry.path();
  }
  history_.events = recorder_.Events();
  std::mt19937_64 random(history_.events.size() + events_before_fault_);
  const CrashHistory::Tally tally = history_.CrashAtEveryStep(
      events_before_fault_, fault_ != nullptr ? 1 : 6, &random);
  return {moves, tally.skipped > 0};
}

}  // namespace prewal::test
