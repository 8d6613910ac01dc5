// A WAL's birth, its skip and each kind of move. The power is cut after each
// step, and again after each step that follows each call that fails.

#include <unistd.h>

#include <atomic>
#include <memory>

#include "tests/simulation/move_run.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

using core::kSecondNanos;

// Leaves a padded WAL whose last record is not synced.
void Prepare(MoveRun* run) {
  run->NewWal();
  run->Commit(700);
  run->Append(1500);
  AwaitBackground();
}

void PrepareWithSkip(MoveRun* run) {
  Prepare(run);
  run->OpenAsReader();
  run->Commit(100);
  run->Append(1500);
  AwaitBackground();
}

void Birth(MoveRun* run) {
  run->Arm();
  run->NewWal();
  run->Commit(700);
  run->Commit(700);
}

void Skip(MoveRun* run) {
  Prepare(run);
  run->OpenAsReader();
  run->Arm();
  run->Commit(40000);
  run->Commit(700);
}

void MoveInBackground(MoveRun* run) {
  PrepareWithSkip(run);
  run->Arm();
  run->PassTime(kSecondNanos);
  run->Commit(700);
}

void MoveAtASwitch(MoveRun* run) {
  PrepareWithSkip(run);
  run->NewWal();
  run->Arm();
  run->Commit(700);
}

void MoveAtASeal(MoveRun* run) {
  Prepare(run);
  run->OpenAsReader();
  run->Arm();
  run->Seal();
  run->Commit(700);
}

void MoveForALoneHeader(MoveRun* run) {
  Prepare(run);
  run->OpenAsReader();
  run->Arm();
  run->AppendHeaderFirst(1500);
  run->Sync();
}

// The reader opens the WAL just before the first call of this kind.
void OpenBefore(Op op, MoveRun* run) {
  const auto has_opened = std::make_shared<std::atomic<bool>>(false);
  run->SetHook([=](Call& call, const Proceed& proceed) {
    if (call.op == op && !has_opened->exchange(true)) {
      run->OpenAsReader();
      HookedKernel::Get().AdvanceClock(core::kMillisecondNanos);
    }
    return proceed();
  });
}

void MoveInDoubt(MoveRun* run) {
  Prepare(run);
  OpenBefore(Op::kPwrite, run);
  run->ExpectDoubt();
  run->Arm();
  run->Commit(700);
  run->Commit(700);
}

void MoveOfAPlainWal(MoveRun* run) {
  Prepare(run);
  run->PassTime(2 * core::kIdleNanos);
  run->OpenAsReader();
  run->Commit(700);
  run->PassTime(kSecondNanos);
  run->Arm();
  run->Commit(700);
  run->Commit(700);
}

// No sync of the engine's comes between them, so the second may find that the
// first has left its name unsynced.
void TwoMoves(MoveRun* run) {
  PrepareWithSkip(run);
  run->Arm();
  run->PassTime(kSecondNanos);
  run->Disarm();
  run->PassTime(3 * kSecondNanos);
  run->Append(700);
  run->OpenAsReader();
  run->Seal();
}

void TrimThatWasSeen(MoveRun* run) {
  Prepare(run);
  OpenBefore(Op::kFtruncate, run);
  run->Arm();
  run->PassTime(2 * core::kIdleNanos);
  run->Commit(700);
}

// The engine's sync begins before the move, but reaches the kernel only when
// the descriptor is the copy's and the name is not.
void SyncThatOverlapsTheLastStep(MoveRun* run) {
  PrepareWithSkip(run);
  enum Stage { kStarting, kWaiting, kReleased, kRunning };
  const auto stage = std::make_shared<std::atomic<Stage>>(kStarting);
  run->SetHook([=](Call& call, const Proceed& proceed) {
    if (Stage expected = kStarting;
        call.IsSync() && stage->compare_exchange_strong(expected, kWaiting)) {
      while (*stage != kReleased) usleep(20);
      *stage = kRunning;
    } else if (call.op == Op::kRename && *stage == kWaiting) {
      *stage = kReleased;
      while (*stage != kRunning) usleep(20);
      run->LetItRun();
    }
    return proceed();
  });
  run->StartBeside([=] { run->Sync(); });
  while (*stage != kWaiting) usleep(20);
  run->Arm();
  run->PassTime(kSecondNanos);
  if (*stage == kWaiting) *stage = kReleased;  // The move has failed earlier.
  run->Join();
}

// A commit tries to get in before each step of the move.
void CommitsThatOverlapTheMove(MoveRun* run) {
  PrepareWithSkip(run);
  static thread_local bool is_engine = false;
  is_engine = true;
  run->SetHook([=](Call& call, const Proceed& proceed) {
    if (!is_engine && (call.IsSync() || call.op == Op::kLink ||
                       call.op == Op::kRename || call.op == Op::kUnlink)) {
      run->StartBeside([=] {
        is_engine = true;
        run->Append(700);
        run->Sync();
      });
      run->LetItRun();
    }
    return proceed();
  });
  run->Arm();
  run->PassTime(kSecondNanos);
  run->SetHook([](Call&, const Proceed& proceed) { return proceed(); });
  run->Join();
}

struct Scenario {
  const char* name;
  void (*play)(MoveRun*);
  MoveRun::Outcome outcome;  // If nothing fails.
};

void PrintTo(const Scenario& scenario, std::ostream* out) {
  *out << scenario.name;
}

const Scenario kScenarios[] = {
    {"Birth", Birth, {0, false}},
    {"Skip", Skip, {0, true}},
    {"MoveInBackground", MoveInBackground, {1, true}},
    {"MoveAtASwitch", MoveAtASwitch, {1, true}},
    {"MoveAtASeal", MoveAtASeal, {1, false}},
    {"MoveForALoneHeader", MoveForALoneHeader, {1, false}},
    {"MoveInDoubt", MoveInDoubt, {1, false}},
    {"MoveOfAPlainWal", MoveOfAPlainWal, {1, false}},
    {"TwoMoves", TwoMoves, {2, true}},
    {"TrimThatWasSeen", TrimThatWasSeen, {0, true}},
    {"SyncThatOverlapsTheLastStep", SyncThatOverlapsTheLastStep, {1, true}},
    {"CommitsThatOverlapTheMove", CommitsThatOverlapTheMove, {1, true}}};

class MoveCoreFaultTest : public testing::TestWithParam<Scenario> {
 protected:
  // Without zeros to write, there are fewer calls that concern no move.
  static int FailEachCall(const FaultPlan& plan) {
    SCOPED_TRACE(testing::PrintToString(plan));
    return ForEachFault(plan, [](Fault* fault) {
      MoveRun run("mode=sparse", fault);
      GetParam().play(&run);
      run.Finish();
    });
  }
};

INSTANTIATE_TEST_SUITE_P(Scenarios, MoveCoreFaultTest,
                         testing::ValuesIn(kScenarios),
                         testing::PrintToStringParamName());

TEST_P(MoveCoreFaultTest, NoCallFails) {
  for (const char* options : {"mode=sparse", "mode=zeros"}) {
    const pid_t child = Fork([&] {
      MoveRun run(options, nullptr);
      GetParam().play(&run);
      const MoveRun::Outcome outcome = run.Finish();
      EXPECT_EQ(outcome.moves, GetParam().outcome.moves);
      EXPECT_EQ(outcome.has_skipped, GetParam().outcome.has_skipped);
    });
    EXPECT_EQ(WaitFor(child), 0) << options;
  }
}

TEST_P(MoveCoreFaultTest, EachCallFailsOnce) {
  EXPECT_GT(FailEachCall({EIO, Persistence::kOnce}), 0);
}

TEST_P(MoveCoreFaultTest, EachCallFailsForGood) {
  EXPECT_GT(FailEachCall({EIO, Persistence::kSameKind}), 0);
}

TEST_P(MoveCoreFaultTest, DiskFillsUpAtEachCall) {
  EXPECT_GT(FailEachCall({ENOSPC, Persistence::kEverything}), 0);
}

TEST(RetryCoreFaultTest, BackgroundRepeatsAMoveThatFailed) {
  const auto move = [](Fault* fault) {
    MoveRun run("mode=sparse", fault);
    PrepareWithSkip(&run);
    run.Arm();
    run.PassTime(kSecondNanos);
    run.Disarm();
    run.PassTime(2 * kSecondNanos);
    EXPECT_EQ(run.moves(), 1);
  };
  EXPECT_GT(ForEachFault({ENOSPC, Persistence::kOnce}, move), 0);
}

}  // namespace
}  // namespace prewal::test
