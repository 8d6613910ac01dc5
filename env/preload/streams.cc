#include "env/preload/streams.h"

#include <pthread.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <array>
#include <string_view>

#include "env/core/format/log_format.h"
#include "env/preload/descriptors.h"

namespace prewal::preload {
namespace {

// How a FILE begins. glibc cannot change this, since its putc_unlocked,
// feof_unlocked and ferror_unlocked are compiled into programs. musl keeps the
// same layout so that it can run them.
struct FileHead {
  static constexpr int kEndOfFile = 0x10;
  static constexpr int kError = 0x20;

  int flags;
  char* other_pointers[4];
  char* next_byte;  // Where the next written byte goes.
};

FileHead* HeadOf(FILE* file) { return reinterpret_cast<FileHead*>(file); }

void SetFlag(FILE* file, int flag) {
  flockfile(file);
  HeadOf(file)->flags |= flag;
  funlockfile(file);
}

// A fragment and the end of the block before it fit with room to spare. The
// buffer is a little longer, since musl keeps a few bytes for itself.
constexpr size_t kMaxBufferedBytes = 2 * core::kBlockBytes;
using Buffer = std::array<char, kMaxBufferedBytes + 64>;

// A descriptor number's entry is never freed, so it can be read without a lock.
struct WalStream {
  std::atomic<FILE*> file{nullptr};  // Null once it is closed.
  std::atomic<Buffer*> buffer{nullptr};
};
std::atomic<WalStream*> wal_streams[kMaxDescriptors];

// Keeps errno. A process that has met no WAL pays only for the first test.
int DescriptorOf(FILE* file) {
  if (descriptor_limit.load(std::memory_order_relaxed) == 0) return -1;
  const int saved_errno = errno;
  const int fd = fileno_unlocked(file);
  errno = saved_errno;
  // A fork handler that runs inside ours has table_mutex already.
  return core::Mutex::IsAnyHeldByThisThread() ? -1 : fd;
}

WalStream* WalStreamOf(FILE* file, int fd) {
  if (static_cast<unsigned>(fd) >= kMaxDescriptors) return nullptr;
  WalStream* stream = wal_streams[fd];
  return stream != nullptr && stream->file == file ? stream : nullptr;
}

// Empties the buffer. The result is valid until the stream is next written to.
// It is empty if the host has changed the buffer or writes wide characters.
std::string_view TakeBufferedBytes(FILE* file, const Buffer& buffer) {
  std::string_view bytes;
  flockfile(file);  // Keeps out another thread's fflush(NULL).
  const size_t count = __fpending(file);
  const char* const end = HeadOf(file)->next_byte;
  if (end >= buffer.begin() + count && end <= buffer.end()) {
    bytes = {end - count, count};
    __fpurge(file);
  }
  funlockfile(file);
  return bytes;
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace

int KnownDescriptorOf(FILE* file) {
  const int fd = DescriptorOf(file);
  return IsKnown(fd) ? fd : -1;
}

void MakeWalStream(FILE* file) {
  const int fd = fileno(file);
  EnterCore([&] {
    if (wal_streams[fd] == nullptr) wal_streams[fd] = new WalStream;
    WalStream& stream = *wal_streams[fd];
    // An earlier buffer is not freed: a FILE whose descriptor was closed under
    // it may still use it.
    auto* buffer = new Buffer;
    stream.buffer = buffer;
    stream.file = file;
    return setvbuf(file, buffer->data(), _IOFBF, buffer->size());
  });
}

bool MayBuffer(FILE* file, size_t bytes) {
  const int fd = KnownDescriptorOf(file);
  return WalStreamOf(file, fd) == nullptr ||
         (__fpending(file) + bytes <= kMaxBufferedBytes &&
          !IsWrittenElsewhere(fd));
}

bool WriteThrough(FILE* file, const void* data, size_t bytes) {
  const int fd = KnownDescriptorOf(file);
  const WalStream* stream = WalStreamOf(file, fd);
  if (stream == nullptr) return true;
  // A cancellation would drop the bytes that have left the buffer.
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const bool is_written =
      WriteAll(fd, TakeBufferedBytes(file, *stream->buffer)) &&
      // Whatever could not be taken is the C library's to write.
      (__fpending(file) == 0 || fflush(file) == 0) &&
      WriteAll(fd, {static_cast<const char*>(data), bytes});
  if (!is_written) SetError(file);
  pthread_setcancelstate(cancel_state, nullptr);
  return is_written;
}

void SealWalStreams() {
  if (core::Mutex::IsAnyHeldByThisThread()) return;
  for (unsigned fd = 0; fd < descriptor_limit; ++fd) {
    const WalStream* stream = wal_streams[fd];
    if (stream != nullptr && stream->file != nullptr) {
      SealIfWrittenHere(static_cast<int>(fd));
    }
  }
}

int CloseStream(FILE* file, int (*close)(FILE*)) {
  const int fd = DescriptorOf(file);
  core::Errno error = WriteThrough(file) ? 0 : errno;
  if (const core::Errno owed =
          IsKnown(fd) ? EvenInHandler([&] { return Forget(fd); }) : 0)
    error = owed;
  // Another thread may get the number as soon as it is closed.
  Buffer* buffer = nullptr;
  if (WalStream* stream = WalStreamOf(file, fd)) {
    buffer = stream->buffer;
    stream->file = nullptr;
  }
  const int result = close(file);
  delete buffer;
  return error != 0 ? ResultOf(error) : result;
}

void SetEndOfFile(FILE* file) { SetFlag(file, FileHead::kEndOfFile); }

void SetError(FILE* file) { SetFlag(file, FileHead::kError); }

}  // namespace prewal::preload
