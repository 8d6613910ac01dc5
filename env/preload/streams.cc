#include "env/preload/streams.h"

#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <vector>

#include "env/core/format/log_format.h"
#include "env/preload/host.h"
#include "env/preload/stream_forks.h"

namespace prewal::preload {
namespace {

// Our open streams. A commit asks for its stream's descriptor, so they are in a
// list that needs no lock: its entries are reused, but never removed.
struct Entry {
  std::atomic<int> fd{-1};  // -1 if it is free.
  std::atomic<FILE*> file{nullptr};
  Entry* next = nullptr;
};
std::atomic<Entry*> entries{nullptr};

Entry* TakeEntry(int fd) {
  for (Entry* entry = entries; entry != nullptr; entry = entry->next) {
    if (int free = -1; entry->fd.compare_exchange_strong(free, fd))
      return entry;
  }
  auto* entry = new Entry{{fd}, {nullptr}, entries};
  while (!entries.compare_exchange_weak(entry->next, entry)) {
  }
  return entry;
}

// musl's stdio has no cancellation point, and a cancelled thread would keep the
// FILE locked.
#ifdef __GLIBC__
constexpr bool kStdioIsCancellable = true;
#else
constexpr bool kStdioIsCancellable = false;
#endif

struct Stream {
  explicit Stream(int descriptor) : fd(descriptor), entry(TakeEntry(fd)) {}
  Stream(const Stream&) = delete;
  ~Stream() {
    entry->file = nullptr;
    entry->fd = -1;
  }

  const int fd;
  Entry* const entry;
  std::vector<char> buffer;

  static ssize_t ReadSome(void* self, char* data, size_t bytes) {
    const int fd = static_cast<Stream*>(self)->fd;
    if (kStdioIsCancellable) return read(fd, data, bytes);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const ssize_t count = read(fd, data, bytes);
    pthread_setcancelstate(cancel_state, nullptr);
    return count;
  }

  // A short count is an error to the C library.
  static ssize_t WriteAll(void* self, const char* data, size_t bytes) {
    if (kStdioIsCancellable) pthread_testcancel();
    const StreamCall call = BeginStreamCall();
    size_t done = 0;
    for (ssize_t count = 0; done < bytes; done += count) {
      count = write(static_cast<Stream*>(self)->fd, data + done, bytes - done);
      if (count <= 0) break;
    }
    EndStreamCall(call);
#ifndef __GLIBC__
    if (done < bytes) return -1;
#endif
    return static_cast<ssize_t>(done);
  }

  static int SeekTo(void* self, off_t* offset, int whence) {
    *offset = lseek(static_cast<Stream*>(self)->fd, *offset, whence);
    return *offset < 0 ? -1 : 0;
  }

  // A reader's seek needs no table, and cannot pass the core by.
  static int SeekWriterTo(void* self, off_t* offset, int whence) {
    const StreamCall call = BeginStreamCall();
    const int result = SeekTo(self, offset, whence);
    EndStreamCall(call);
    return result;
  }

  static int Close(void* self) {
    const int fd = static_cast<Stream*>(self)->fd;
    delete static_cast<Stream*>(self);
    const StreamCall call = BeginStreamCall();
    const int result = close(fd);
    EndStreamCall(call);
    return result;
  }
};

}  // namespace

bool OnlyReads(const char* mode) {
  return mode[0] == 'r' && strchr(mode, '+') == nullptr;
}

bool OnlyWrites(const char* mode) {
  return mode[0] == 'w' && mode[1 + strspn(mode + 1, "be")] == '\0';
}

FILE* OpenHookedStream(int fd, const char* mode) {
  FILE* file = nullptr;
  const core::Errno error = EnterCore([&] {
    auto stream = std::make_unique<Stream>(fd);
    // No fragment is split across two writes, and reads are few.
    stream->buffer.resize(2 * core::kBlockBytes);
    file =
        fopencookie(stream.get(), mode,
                    {Stream::ReadSome, Stream::WriteAll,
                     OnlyWrites(mode) ? Stream::SeekWriterTo : Stream::SeekTo,
                     Stream::Close});
    if (file == nullptr) return ENOMEM;
    static_cast<void>(
        setvbuf(file, stream->buffer.data(), _IOFBF, stream->buffer.size()));
    stream.release()->entry->file = file;
    return 0;
  });
  if (file == nullptr) errno = error;
  return file;
}

bool HasHadHookedStreams() { return entries != nullptr; }

int DescriptorOf(FILE* file) {
  for (const Entry* entry = entries; entry != nullptr; entry = entry->next) {
    if (entry->file == file) return entry->fd;
  }
  return -1;
}

}  // namespace prewal::preload
