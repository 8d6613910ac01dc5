// The calls on a FILE. The C library's own opens, reads and writes do not pass
// through our other hooks. See streams.h for a writer's FILE, and read_limits.h
// for a reader's.

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "env/preload/databases.h"
#include "env/preload/descriptors.h"
#include "env/preload/hook.h"
#include "env/preload/paths.h"
#include "env/preload/read_limits.h"
#include "env/preload/streams.h"

namespace prewal::preload {
namespace {

// Another program's log that is named like a WAL keeps its usual buffer.
bool OpensNewWal(const char* path, const char* mode) {
  return mode[0] == 'w' && mode[1 + strspn(mode + 1, "be")] == '\0' &&
         EnterCore([&] { return HasLockBeside(path) ? 0 : ENOENT; }) == 0;
}

template <typename Real>
FILE* OpenStream(const char* path, const char* mode, const Real& real) {
  if (!IsWalCall(path)) return real();
  const bool only_reads = mode[0] == 'r' && strchr(mode, '+') == nullptr;
  const int flags =
      (only_reads ? O_RDONLY : O_WRONLY) | (mode[0] != 'r' ? O_CREAT : 0) |
      (mode[0] == 'w' ? O_TRUNC : 0) | (mode[0] == 'a' ? O_APPEND : 0) |
      (strchr(mode, 'e') != nullptr ? O_CLOEXEC : 0);
  int fd = -1;
  if (OpensNewWal(path, mode)) {
    fd = open(path, flags, 0666);
  } else if (ResultOf(PrepareToOpen(path, flags, &fd)) != 0) {
    return nullptr;
  }
  if (fd < 0) return real();
  FILE* file = fdopen(fd, mode);
  if (file == nullptr) close(fd);
  return file;
}

// Before a call that makes the C library use the descriptor itself.
bool HandBackStream(FILE* file) {
  if (HandBack(KnownDescriptorOf(file))) return true;
  SetError(file);
  return false;
}

// `real` takes the number of items.
template <typename Real>
size_t ReadItems(FILE* file, size_t item_bytes, size_t items,
                 const Real& real) {
  const int fd = KnownDescriptorOf(file);
  if (!HasReadLimit(fd) || item_bytes == 0) return real(items);
  size_t bytes = item_bytes * items;
  if (ResultOf(LimitCount(fd, ftello(file), &bytes)) != 0) {
    SetError(file);
    return 0;
  }
  // What was read ahead may be padding that a writer has replaced since.
  if (HasReadLimit(fd)) static_cast<void>(fflush(file));
  const size_t count = real(bytes / item_bytes);
  if (count < items && ferror(file) == 0) SetEndOfFile(file);
  return count;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)

#define PREWAL_HOOK_FOPEN(name)                                             \
  PREWAL_HOOK(name, FILE*, (const char* path, const char* mode)) {          \
    return OpenStream(path, mode, [&] { return next_##name(path, mode); }); \
  }
PREWAL_HOOK_FOPEN(fopen)
PREWAL_HOOK_FOPEN(fopen64)

PREWAL_HOOK(fdopen, FILE*, (int fd, const char* mode)) {
  PathBuffer path;
  const bool is_new_wal = Holds(fd, kCandidate) && IsHostCall() &&
                          OpensNewWal(PathOf(fd, &path), mode);
  FILE* file = is_new_wal || HandBack(fd) ? next_fdopen(fd, mode) : nullptr;
  if (is_new_wal && file != nullptr) MakeWalStream(file);
  return file;
}

PREWAL_HOOK(fwrite_unlocked, size_t,
            (const void* data, size_t item_bytes, size_t items, FILE* file)) {
  if (MayBuffer(file, item_bytes * items)) {
    return next_fwrite_unlocked(data, item_bytes, items, file);
  }
  return WriteThrough(file, data, item_bytes * items) ? items : 0;
}

// The real call finds nothing to write, but makes glibc forget the offset that
// it may have cached.
PREWAL_HOOK(fflush_unlocked, int, (FILE * file)) {
  if (file == nullptr) SealWalStreams();
  return file == nullptr || WriteThrough(file) ? next_fflush_unlocked(file)
                                               : EOF;
}

PREWAL_HOOK(fflush, int, (FILE * file)) {
  if (file == nullptr) SealWalStreams();
  return file == nullptr || HandBackStream(file) ? next_fflush(file) : EOF;
}

PREWAL_HOOK(fclose, int, (FILE * file)) {
  return CloseStream(file, next_fclose.Get());
}

// The fortified forms end the program if the items exceed `room`.
#define PREWAL_HOOK_FREAD(name)                                            \
  PREWAL_HOOK(name, size_t,                                                \
              (void* data, size_t item_bytes, size_t items, FILE* file)) { \
    return ReadItems(file, item_bytes, items, [&](size_t count) {          \
      return next_##name(data, item_bytes, count, file);                   \
    });                                                                    \
  }                                                                        \
  PREWAL_HOOK(__##name##_chk, size_t,                                      \
              (void* data, size_t room, size_t item_bytes, size_t items,   \
               FILE* file)) {                                              \
    return ReadItems(file, item_bytes, items, [&](size_t count) {          \
      return next___##name##_chk(data, room, item_bytes, count, file);     \
    });                                                                    \
  }
PREWAL_HOOK_FREAD(fread)
PREWAL_HOOK_FREAD(fread_unlocked)

#define PREWAL_HOOK_FSEEK(name)                                 \
  PREWAL_HOOK(name, int, (FILE * file, off_t at, int whence)) { \
    return PrepareToSeek(KnownDescriptorOf(file), &at, &whence) \
               ? next_##name(file, at, whence)                  \
               : -1;                                            \
  }
PREWAL_HOOK_FSEEK(fseek)
PREWAL_HOOK_FSEEK(fseeko)
PREWAL_HOOK_FSEEK(fseeko64)

// freopen closes the descriptor, and drops its errors.
#define PREWAL_HOOK_FREOPEN(name)                                              \
  PREWAL_HOOK(name, FILE*, (const char* path, const char* mode, FILE* file)) { \
    if (const int fd = KnownDescriptorOf(file); fd >= 0) Forget(fd);           \
    return next_##name(path, mode, file);                                      \
  }
PREWAL_HOOK_FREOPEN(freopen)
PREWAL_HOOK_FREOPEN(freopen64)

// fsetpos needs no hook, since fgetpos comes first.
#define PREWAL_HAND_BACK_STREAM(name, result, failure, parameters, arguments) \
  PREWAL_HOOK(name, result, parameters) {                                     \
    return HandBackStream(file) ? next_##name arguments : failure;            \
  }

// clang-format off
PREWAL_HAND_BACK_STREAM(fwrite, size_t, 0, (const void* data, size_t item_bytes, size_t items, FILE* file), (data, item_bytes, items, file))
PREWAL_HAND_BACK_STREAM(ftell, long, -1, (FILE* file), (file))
PREWAL_HAND_BACK_STREAM(ftello, off_t, -1, (FILE* file), (file))
PREWAL_HAND_BACK_STREAM(ftello64, off_t, -1, (FILE* file), (file))
PREWAL_HAND_BACK_STREAM(fgetpos, int, -1, (FILE* file, void* position), (file, position))
PREWAL_HAND_BACK_STREAM(fgetpos64, int, -1, (FILE* file, void* position), (file, position))
PREWAL_HAND_BACK_STREAM(rewind, void, void(), (FILE* file), (file))
// clang-format on

// NOLINTEND(bugprone-macro-parentheses)

}  // namespace prewal::preload
