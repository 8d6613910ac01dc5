#include "plugin/preload/streams.h"

#include <unistd.h>

#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "env/core/format/log_format.h"
#include "plugin/preload/host.h"

namespace prewal::preload {
namespace {

std::map<FILE*, int>& Streams() PREWAL_REQUIRES(core::table_mutex) {
  static auto* const streams = new std::map<FILE*, int>;
  return *streams;
}

struct Stream {
  int fd;
  FILE* file = nullptr;
  std::vector<char> buffer{};

  static ssize_t ReadSome(void* self, char* data, size_t bytes) {
    return read(static_cast<Stream*>(self)->fd, data, bytes);
  }

  // A short count is an error to the C library.
  static ssize_t WriteAll(void* self, const char* data, size_t bytes) {
    size_t done = 0;
    for (ssize_t count = 0; done < bytes; done += count) {
      count = write(static_cast<Stream*>(self)->fd, data + done, bytes - done);
      if (count <= 0) break;
    }
#ifndef __GLIBC__
    if (done < bytes) return -1;
#endif
    return static_cast<ssize_t>(done);
  }

  static int SeekTo(void* self, off_t* offset, int whence) {
    *offset = lseek(static_cast<Stream*>(self)->fd, *offset, whence);
    return *offset < 0 ? -1 : 0;
  }

  static int Close(void* self) {
    const std::unique_ptr<Stream> stream(static_cast<Stream*>(self));
    {
      const core::MutexLock lock(&core::table_mutex);
      Streams().erase(stream->file);
    }
    return close(stream->fd);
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
    auto stream = std::make_unique<Stream>(Stream{fd});
    // So that no fragment is split across two writes.
    if (OnlyWrites(mode)) stream->buffer.resize(2 * core::kBlockBytes);
    file = fopencookie(
        stream.get(), mode,
        {Stream::ReadSome, Stream::WriteAll, Stream::SeekTo, Stream::Close});
    if (file == nullptr) return ENOMEM;
    if (std::vector<char>& buffer = stream->buffer; !buffer.empty()) {
      static_cast<void>(setvbuf(file, buffer.data(), _IOFBF, buffer.size()));
    }
    stream.release()->file = file;
    const core::MutexLock lock(&core::table_mutex);
    Streams()[file] = fd;
    return 0;
  });
  if (file == nullptr) errno = error;
  return file;
}

int DescriptorOf(FILE* file) {
  int fd = -1;
  if (core::Mutex::IsAnyHeldByThisThread()) return fd;
  EnterCore([&] {
    const core::MutexLock lock(&core::table_mutex);
    const auto found = Streams().find(file);
    if (found != Streams().end()) fd = found->second;
    return 0;
  });
  return fd;
}

}  // namespace prewal::preload
