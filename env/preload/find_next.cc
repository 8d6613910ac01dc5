// One build serves C libraries that lack some of the names that it hooks. A
// program can call those all the same: it finds ours by dlsym or a weak symbol.

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "env/preload/hook.h"

namespace prewal::preload {
namespace {

#if defined(__x86_64__)
constexpr int kStatVersion = 1;
#else
constexpr int kStatVersion = 0;
#endif

// Substitute looks these up, since their first call may be in a signal handler.
Next<int(int, const char*, void*)> real_xstat("__xstat");
Next<int(int, const char*, void*)> real_lxstat("__lxstat");
Next<int(int, int, void*)> real_fxstat("__fxstat");

int StatByVersion(const char* path, void* status) {
  return real_xstat(kStatVersion, path, status);
}

int LstatByVersion(const char* path, void* status) {
  return real_lxstat(kStatVersion, path, status);
}

int FstatByVersion(int fd, void* status) {
  return real_fxstat(kStatVersion, fd, status);
}

// Our own headers may be older than this number, which is the same everywhere.
constexpr long kCloseRange = 436;

// For a wrapper that only passes its arguments on. Where the kernel is too old,
// it fails with ENOSYS, as a newer C library's would.
template <long kNumber>
long SystemCall(long a, long b, long c, long d, long e, long f) {
  return syscall(kNumber, a, b, c, d, e, f);
}

// The kernel takes the offset in two halves, of which the second is unused.
template <long kNumber>
long VectorCall(int fd, const void* parts, int count, off_t at, int flags) {
  return syscall(kNumber, fd, parts, count, at, 0L, flags);
}

void CloseFrom(int first_fd) {
  first_fd = std::max(first_fd, 0);
  if (syscall(kCloseRange, first_fd, UINT_MAX, 0) == 0) return;
  for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd >= first_fd; --fd) {
    syscall(SYS_close, fd);
  }
}

Next<ssize_t(int, void*, size_t)> real_read("read");
Next<ssize_t(int, void*, size_t, off_t)> real_pread("pread");

ssize_t CheckedRead(int fd, void* data, size_t bytes, size_t room) {
  if (bytes > room) abort();
  return real_read(fd, data, bytes);
}

ssize_t CheckedPread(int fd, void* data, size_t bytes, off_t at, size_t room) {
  if (bytes > room) abort();
  return real_pread(fd, data, bytes, at);
}

Next<size_t(void*, size_t, size_t, void*)> real_fread("fread");

size_t CheckedFread(void* data, size_t room, size_t item_bytes, size_t items,
                    void* file) {
  if (item_bytes != 0 && items > room / item_bytes) abort();
  return real_fread(data, item_bytes, items, file);
}

template <typename Function>
void* Address(Function* function) {
  return reinterpret_cast<void*>(function);
}

// The same, if the function that it calls exists.
template <typename Function, typename Needed>
void* Address(Function* function, Next<Needed>* needed) {
  return needed->Get() != nullptr ? Address(function) : nullptr;
}

void* Substitute(std::string_view name) {
  // glibc has these only since 2.26 to 2.34.
  if (name == "stat") return Address(StatByVersion, &real_xstat);
  if (name == "lstat") return Address(LstatByVersion, &real_lxstat);
  if (name == "fstat") return Address(FstatByVersion, &real_fxstat);
  if (name == "fstatat") return Address(SystemCall<SYS_newfstatat>);
  if (name == "statx") return Address(SystemCall<SYS_statx>);
  if (name == "closefrom") return Address(CloseFrom);
  if (name == "close_range") return Address(SystemCall<kCloseRange>);
  if (name == "copy_file_range") {
    return Address(SystemCall<SYS_copy_file_range>);
  }
  if (name == "preadv2") return Address(VectorCall<SYS_preadv2>);
  if (name == "pwritev2") return Address(VectorCall<SYS_pwritev2>);
  // musl has no fortified forms.
  if (name == "__open_2") return FindNext("open");
  if (name == "__read_chk") return Address(CheckedRead, &real_read);
  if (name == "__pread_chk") return Address(CheckedPread, &real_pread);
  if (name == "__fread_chk" || name == "__fread_unlocked_chk") {
    return Address(CheckedFread, &real_fread);
  }

  // With 64-bit offsets, a name with 64 in it is the same as the one without.
  if (name == "preadv64v2") return FindNext("preadv2");
  if (name == "pwritev64v2") return FindNext("pwritev2");
  const size_t digits = name.find("64");
  if (digits == std::string_view::npos) return nullptr;
  char plain[32] = {};
  if (name.size() > sizeof plain) return nullptr;
  name.copy(plain, digits);
  name.copy(plain + digits, name.size(), digits + 2);
  return FindNext(plain);
}

}  // namespace

void* FindNext(const char* name) {
  if (void* function = dlsym(RTLD_NEXT, name)) return function;
  dlerror();  // The host would take the error for its own.
  return Substitute(name);
}

}  // namespace prewal::preload
