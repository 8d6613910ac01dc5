#ifndef PREWAL_ENV_PRELOAD_DESCRIPTORS_H_
#define PREWAL_ENV_PRELOAD_DESCRIPTORS_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "env/core/os/io.h"
#include "env/core/policy/reason.h"
#include "env/preload/adoption.h"
#include "env/preload/slots.h"

// The engine's descriptors of its WALs.
//
//          open, empty                first write parses
//   none  ------------->  candidate  -------------------->  adopted
//    ^                        |                                |
//    +------ any other use ---+------- close or other use -----+
//
// A candidate is checked when it is used, so an ordinary file that is named
// like a WAL is never padded. A call that has no hook does to an adopted
// descriptor what it would on stock, and the core notices.
//
// A function that returns an empty result has left the call to the C library.

namespace prewal::preload {

// Has `open` create the file at `path`, and makes the result a candidate.
int OpenCandidate(const char* path, int flags, const RealOpen& open);

// These give the call's result, and set errno if that is -1.
std::optional<ssize_t> Write(int fd, const void* data, size_t bytes);
std::optional<int> Sync(int fd, core::SyncKind kind);
std::optional<int> Reserve(int fd, off_t offset, off_t bytes);

// Makes a writer's `fd` an ordinary descriptor of a stock file, and leaves any
// other alone. If that fails, it sets errno and returns false, and the call
// that needed it must not be made.
bool HandBack(int fd, core::Reason reason = core::Reason::kOtherUse);

// The same, before a truncation.
bool HandBackToTruncate(int fd);

// The same, before a seek. For a reader of a crashed WAL, it corrects a seek
// that depends on the file's end.
bool PrepareToSeek(int fd, off_t* offset, int* whence);

// Whether `fd` is adopted, and a parent or a child is its writer.
bool IsWrittenElsewhere(int fd);

// Seals an adopted WAL, unless a parent or a child is its writer. The
// descriptor stays adopted.
void SealIfWrittenHere(int fd);

// Hands it back whatever happens, before `fd` is closed. Returns an error that
// no call has reported yet.
core::Errno Forget(int fd);
void ForgetRange(unsigned first_fd, unsigned last_fd);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_DESCRIPTORS_H_
