#ifndef PREWAL_ENV_PRELOAD_ADOPTION_H_
#define PREWAL_ENV_PRELOAD_ADOPTION_H_

#include <functional>
#include <memory>
#include <string_view>

#include "env/core/wal_writer.h"

namespace prewal::preload {

// Whether a file's first write could be an engine's. Async-signal-safe.
bool BeginsLikeALog(std::string_view first_bytes);

// For a candidate that is left to its engine. See ForwardWal.
[[nodiscard]] core::Errno Decline(int fd, core::Reason reason);

// The C library's open, given a path and flags.
using RealOpen = std::function<int(const char* path, int flags)>;

// A file that has been opened as an engine opens a new WAL.
struct Candidate {
  // Sets `*fd`, and `*result` if it could become a WAL.
  [[nodiscard]] static core::Errno Open(const char* path, int flags,
                                        const RealOpen& open, int* fd,
                                        std::unique_ptr<Candidate>* result);

  // Whether a parent or a child has adopted it.
  bool IsWrittenElsewhere() const { return new_wal.state->turn != 0; }

  // Keeps a parent or a child from padding it.
  void NoteOtherUse() const { new_wal.state->has_other_use = true; }

  core::FileId id;
  core::NewWal new_wal;
};

// Has the core write through the engine's descriptor. Null unless `fd` is still
// the candidate's, was opened with ordinary flags, and has had no unseen write.
// Its number may have been closed and reused unseen.
std::unique_ptr<core::WalWriter> Adopt(int fd, Candidate* candidate);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_ADOPTION_H_
