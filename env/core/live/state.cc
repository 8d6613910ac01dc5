#include "env/core/live/state.h"

#include <algorithm>

#include "env/core/format/log_format.h"

namespace prewal::core {
namespace {

// One function for each row. Any other pair changes nothing.
struct Transitions {
  uint64_t now_nanos;

  Step operator()(const Growing& state, TailWanted /*event*/) const {
    return {state, IsHeld(state) ? Action::kNone : Action::kBeginTail};
  }
  Step operator()(const Growing& state, TailUnwanted event) const {
    return {IsHeld(state) ? state : Growing{{event.reason}}};
  }
  Step operator()(const Growing& /*state*/, TailBegan event) const {
    return {Presized{event.zeros_end}};
  }
  Step operator()(const Growing& state, Objection event) const {
    return {IsHeld(state) && !IsLasting(event.reason) ? state : Plain(event)};
  }

  Step operator()(const Presized& state, FillWanted event) const {
    const uint64_t from = std::max(state.zeros_end, event.earliest_from);
    if (state.fill_from != kNever || event.zeros_end <= from) return {state};
    return {Presized{event.zeros_end, from}, Action::kFill};
  }
  Step operator()(const Presized& state, FillEnded /*event*/) const {
    return {Presized{state.zeros_end}};
  }
  Step operator()(const Presized& /*state*/, TailUnwanted event) const {
    return {Trimming{{event.reason}}, Action::kTrim};
  }
  Step operator()(const Presized& /*state*/, Objection event) const {
    return {Trimming{event}, Action::kTrim};
  }

  Step operator()(const Trimming& state, Objection event) const {
    const bool replaces = IsLasting(event.reason);
    return {Trimming{replaces ? event : state.why}, Action::kTrim};
  }
  Step operator()(const Trimming& state, TrimEnded event) const {
    if (event.was_lease_lost) return {Sealed{{Reason::kLeaseLost}}};
    if (event.error == 0) return {Plain(state.why)};
    if (state.why.reason == Reason::kClosed) return {state};
    return {Trimming{{Reason::kIoError, event.error}}};
  }
  // A tail that could not be trimmed is left as a crash would leave it.
  Step operator()(const Trimming& /*state*/, Closing /*event*/) const {
    return {Closed{}, Action::kAbandonTail};
  }

  template <typename AnyState, typename AnyEvent>
  Step operator()(const AnyState& state, AnyEvent /*event*/) const {
    if (std::is_same_v<AnyEvent, Closing>) return {Closed{}};
    return {state};
  }

  bool IsHeld(const Growing& state) const {
    return now_nanos < state.retry_nanos;
  }

  State Plain(Objection why) const {
    if (IsLasting(why.reason)) return Sealed{why};
    const uint64_t hold_nanos = Describe(why.reason).retry_nanos;
    return Growing{why, hold_nanos == 0 ? 0 : now_nanos + hold_nanos};
  }
};

}  // namespace

Step Decide(const State& state, const Event& event, uint64_t now_nanos) {
  return std::visit(Transitions{now_nanos}, state, event);
}

Objection WhyPlain(const State& state) {
  if (const auto* growing = std::get_if<Growing>(&state)) return growing->why;
  if (const auto* trim = std::get_if<Trimming>(&state)) return trim->why;
  if (const auto* sealed = std::get_if<Sealed>(&state)) return sealed->why;
  return {std::holds_alternative<Closed>(state) ? Reason::kClosed
                                                : Reason::kNone};
}

const char* BrokenInvariant(const State& state, const Facts& facts) {
  if (std::holds_alternative<Closed>(state)) return nullptr;
  const auto* presized = std::get_if<Presized>(&state);
  if (facts.is_padded !=
      (presized != nullptr || std::holds_alternative<Trimming>(state))) {
    return "the file is padded in Presized and Trimming alone";
  }
  if (!facts.is_padded) return nullptr;
  if (!facts.is_leased) return "padded implies leased";
  if (presized == nullptr) return nullptr;
  if (facts.end > presized->fill_from) return "no fill overlaps data";
  if (facts.unsynced_bytes > kMaxUnsyncedBytes) return "2 MiB unsynced at most";
  return facts.descriptor_offset != facts.end ? "the offset is the end"
                                              : nullptr;
}

}  // namespace prewal::core
