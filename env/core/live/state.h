#ifndef PREWAL_ENV_CORE_LIVE_STATE_H_
#define PREWAL_ENV_CORE_LIVE_STATE_H_

#include <cstdint>
#include <variant>

#include "env/core/os/io.h"
#include "env/core/os/units.h"
#include "env/core/policy/reason.h"

// The states of a live WAL and the table of their transitions. No I/O.
//
//            TailBegan             Objection
//   Growing ----------> Presized ------------> Trimming <--. TrimEnded, with
//    |   ^                                      |  |  '----' an error
//    |   '-------------- TrimEnded -------------'  |
//    '-- a lasting Objection --> Sealed <----------'     any --> Closed

namespace prewal::core {

// Why there may be no tail: a broken lease, a quiet spell, a
// fork, a link, a rename, an error. It is an event, and the states keep it.
struct Objection {
  Reason reason = Reason::kNone;
  Errno cause = 0;
};

// The file is stock, and no tail begins before `retry_nanos`.
struct Growing {
  Objection why = {Reason::kEmpty};
  uint64_t retry_nanos = 0;
};

// The file is padded and leased.
struct Presized {
  uint64_t zeros_end;           // Includes the zeros that are being written.
  uint64_t fill_from = kNever;  // Where those begin.
};

// Still padded and leased, so openers wait.
struct Trimming {
  Objection why;
};

// Stock for good. It may still be appended to.
struct Sealed {
  Objection why;
};

struct Closed {};

using State = std::variant<Growing, Presized, Trimming, Sealed, Closed>;

struct TailWanted {  // By an append that meets no objection.
  uint64_t append_bytes;
};
struct TailUnwanted {  // By the workload, which may change its mind at any
                       // sync.
  Reason reason;
};
struct TailBegan {
  uint64_t zeros_end;
};
struct FillWanted {
  uint64_t earliest_from;
  uint64_t zeros_end;
};
struct FillEnded {};
struct TrimEnded {
  Errno error = 0;  // If set, the tail is still there.
  bool was_lease_lost = false;
};
struct Closing {};

using Event = std::variant<TailWanted, TailUnwanted, TailBegan, FillWanted,
                           FillEnded, Objection, TrimEnded, Closing>;

enum class Action { kNone, kBeginTail, kFill, kTrim, kAbandonTail };

struct Step {
  State state;
  Action action = Action::kNone;  // Its outcome is the next event.
};

Step Decide(const State& state, const Event& event, uint64_t now_nanos);

// Its reason is kNone for Presized.
Objection WhyPlain(const State& state);

// What is true of the file, apart from the state.
struct Facts {
  bool is_padded;
  bool is_leased;  // Or needs no lease.
  uint64_t end;
  uint64_t unsynced_bytes;
  uint64_t descriptor_offset;
};

// The invariant that does not hold; null if all do.
const char* BrokenInvariant(const State& state, const Facts& facts);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_STATE_H_
