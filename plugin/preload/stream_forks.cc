#include "plugin/preload/stream_forks.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "env/core/os/process.h"

#ifdef __GLIBC__
extern "C" {
void LockStreams() __asm__("_IO_list_lock");
void UnlockStreams() __asm__("_IO_list_unlock");
void ResetStreamsLock() __asm__("_IO_list_resetlock");
}
#endif

// These fork handlers are registered after the core's, so they prepare first.

namespace prewal::preload {

#ifdef __GLIBC__

// A fork takes the list's lock early. It is a recursive one.
namespace {

std::atomic<bool> has_streams{false};
thread_local bool holds_streams = false;

__attribute__((constructor)) void WatchForks() {
  pthread_atfork(
      [] {
        holds_streams = has_streams;
        if (holds_streams) LockStreams();
      },
      [] {
        if (holds_streams) UnlockStreams();
      },
      [] {
        if (holds_streams) ResetStreamsLock();
      });
}

}  // namespace

void ExpectStreams() { has_streams = true; }

ssize_t WriteBesideForks(int fd, const char* data, size_t bytes) {
  return write(fd, data, bytes);
}

#else

// musl keeps that lock to itself. So a fork first waits for the flushes in
// progress, and later ones pass the core by; no WAL has a tail by then.
namespace {

std::atomic<int> forks_waiting{0};
std::atomic<int> flushes{0};
thread_local int own_flushes = 0;

__attribute__((constructor)) void WatchForks() {
  pthread_atfork(
      [] {
        ++forks_waiting;
        while (flushes > own_flushes) usleep(100);
      },
      [] { --forks_waiting; },
      [] {
        forks_waiting = 0;
        flushes = own_flushes;
      });
}

ssize_t CountedWrite(int fd, const char* data, size_t bytes) {
  // Passing by ends pre-sizing for this WAL, and most forks soon finish.
  int patience = 500;
  for (++flushes; forks_waiting > 0; ++flushes) {
    if (core::forks_at_table > 0 && --patience < 0) {
      const core::InsideCore bypass;
      const ssize_t result = write(fd, data, bytes);
      --flushes;
      return result;
    }
    --flushes;
    usleep(100);
  }
  ++own_flushes;
  const ssize_t result = write(fd, data, bytes);
  --own_flushes;
  --flushes;
  return result;
}

}  // namespace

void ExpectStreams() {}

ssize_t WriteBesideForks(int fd, const char* data, size_t bytes) {
  // A thread that was cancelled in the write would stay counted.
  int cancel_state = 0;
  pthread_testcancel();
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const ssize_t result = CountedWrite(fd, data, bytes);
  pthread_setcancelstate(cancel_state, nullptr);
  return result;
}

#endif

}  // namespace prewal::preload
