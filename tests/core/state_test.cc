// Every row of the table of transitions, and every invariant.

#include "env/core/live/state.h"

#include <gtest/gtest.h>

#include <set>

namespace prewal::core {
namespace {

constexpr uint64_t kNow = 1000 * kSecondNanos;
constexpr Objection kQuiet = {Reason::kIdle};
constexpr Objection kNoSpace = {Reason::kLowSpace, ENOSPC};
constexpr Objection kLinked = {Reason::kSealed};
constexpr Objection kClose = {Reason::kClosed};
constexpr Objection kFailed = {Reason::kIoError, EIO};

constexpr Growing kFree = {kQuiet};
constexpr Growing kHeld = {kNoSpace, kNow + kSecondNanos};
constexpr Presized kAhead = {900};
constexpr Presized kFilling = {2000, 900};

std::string Text(const State& state) {
  const Objection why = WhyPlain(state);
  std::string text = std::to_string(state.index()) + " " +
                     Describe(why.reason).name + " " +
                     std::to_string(why.cause);
  if (const auto* growing = std::get_if<Growing>(&state)) {
    text += " until " + std::to_string(growing->retry_nanos);
  } else if (const auto* presized = std::get_if<Presized>(&state)) {
    text += " " + std::to_string(presized->fill_from) + ".." +
            std::to_string(presized->zeros_end);
  }
  return text;
}

struct Row {
  State state;
  Event event;
  State next;
  Action action = Action::kNone;
};

const Row kRows[] = {
    {kFree, TailWanted{10}, kFree, Action::kBeginTail},
    {kHeld, TailWanted{10}, kHeld},
    {Growing{kNoSpace, kNow}, TailWanted{10}, Growing{kNoSpace, kNow},
     Action::kBeginTail},
    {Growing{}, TailUnwanted{Reason::kIdle}, kFree},
    {kHeld, TailUnwanted{Reason::kIdle}, kHeld},
    {kFree, TailBegan{900}, kAhead},
    {kFree, kNoSpace, kHeld},
    {kHeld, kQuiet, kHeld},
    {kFree, kLinked, Sealed{kLinked}},
    {kHeld, kFailed, Sealed{kFailed}},
    {kFree, Closing{}, Closed{}},

    {kAhead, FillWanted{100, 2000}, kFilling, Action::kFill},
    {kAhead, FillWanted{1500, 2000}, Presized{2000, 1500}, Action::kFill},
    {kAhead, FillWanted{100, 900}, kAhead},
    {kFilling, FillWanted{100, 3000}, kFilling},
    {kFilling, FillEnded{}, Presized{2000}},
    {kAhead, TailUnwanted{Reason::kIdle}, Trimming{kQuiet}, Action::kTrim},
    {kAhead, kQuiet, Trimming{kQuiet}, Action::kTrim},
    {kFilling, kLinked, Trimming{kLinked}, Action::kTrim},
    {kAhead, Closing{}, Closed{}},

    {Trimming{kQuiet}, TrimEnded{}, kFree},
    {Trimming{kNoSpace}, TrimEnded{}, kHeld},
    {Trimming{kLinked}, TrimEnded{}, Sealed{kLinked}},
    {Trimming{kQuiet}, TrimEnded{0, true}, Sealed{{Reason::kLeaseLost}}},
    {Trimming{kQuiet}, TrimEnded{EIO}, Trimming{kFailed}},
    {Trimming{kClose}, TrimEnded{EIO}, Trimming{kClose}},
    {Trimming{kFailed}, kQuiet, Trimming{kFailed}, Action::kTrim},
    {Trimming{kFailed}, kClose, Trimming{kClose}, Action::kTrim},
    {Trimming{kClose}, Closing{}, Closed{}, Action::kAbandonTail},

    {Sealed{kLinked}, Closing{}, Closed{}},
};

TEST(StateTest, EachRow) {
  for (const Row& row : kRows) {
    SCOPED_TRACE(&row - kRows);
    const Step step = Decide(row.state, row.event, kNow);
    EXPECT_EQ(Text(step.state), Text(row.next));
    EXPECT_EQ(step.action, row.action);
  }
}

TEST(StateTest, EveryOtherPairChangesNothing) {
  const State states[] = {kFree, kFilling, Trimming{kQuiet}, Sealed{kLinked},
                          Closed{}};
  const Event events[] = {TailWanted{1}, TailUnwanted{Reason::kIdle},
                          TailBegan{1},  FillWanted{1, 9999},
                          FillEnded{},   kFailed,
                          TrimEnded{},   Closing{}};
  static_assert(std::size(states) == std::variant_size_v<State>);
  static_assert(std::size(events) == std::variant_size_v<Event>);
  std::set<std::pair<size_t, size_t>> listed;
  for (const Row& row : kRows)
    listed.emplace(row.state.index(), row.event.index());
  for (const State& state : states) {
    for (const Event& event : events) {
      if (listed.count({state.index(), event.index()}) != 0) continue;
      const Step step = Decide(state, event, kNow);
      EXPECT_EQ(Text(step.state), Text(state)) << event.index();
      EXPECT_EQ(step.action, Action::kNone);
    }
  }
}

TEST(StateTest, EachInvariantCanBreak) {
  constexpr Facts kPadded = {true, true, 500, 100, 500};
  constexpr Facts kPlain = {false, false, 500, 9 * kMiB, 500};
  EXPECT_EQ(BrokenInvariant(kFilling, kPadded), nullptr);
  EXPECT_EQ(BrokenInvariant(Trimming{}, kPadded), nullptr);
  EXPECT_EQ(BrokenInvariant(kFree, kPlain), nullptr);
  const std::pair<State, Facts> broken[] = {
      {Sealed{}, kPadded},
      {Trimming{}, {true, false, 500, 100, 500}},
      {kFilling, {true, true, 901, 100, 901}},
      {kAhead, {true, true, 500, 2 * kMiB + 1, 500}},
      {kAhead, {true, true, 500, 100, 0}}};
  std::set<std::string> invariants;
  for (const auto& [state, facts] : broken) {
    ASSERT_NE(BrokenInvariant(state, facts), nullptr);
    invariants.insert(BrokenInvariant(state, facts));
  }
  EXPECT_EQ(invariants.size(), std::size(broken));
  EXPECT_NE(BrokenInvariant(kFilling, kPlain), nullptr);
}

}  // namespace
}  // namespace prewal::core
